import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { startRig } from "../support/rig.ts";
import { runIn, startMove } from "../support/shard.ts";

test("among tables that travel together, one that is locked, emptied or corrupted is dealt with alone", async () => {
  await using rig = await startRig();
  const { source, target, twin } = rig;
  // With this many they go in pairs, from t100 and t101 on.
  const names = Array.from({ length: 124 }, (_, i) => `t${100 + i}`);
  const { schema, keyspace, run } = await rig.twinned(
    names
      .map((name) => `create table ${name} as select 1 as id; alter table ${name} add primary key (id)`)
      .join(";"),
  );
  const locker = await source.connect();
  const disturbed = rig.proxy.on(`copy "${schema}"."t102"`, {
    async before() {
      await runIn(target, schema, "set reshard.mover = on", "insert into t101 values (2)");
      await run(source, "truncate t111; insert into t111 values (3)");
      await locker.query(`begin; lock table ${schema}.t105`);
    },
  });
  const move = await startMove(rig.fleet, keyspace, { connections: 1 });
  await disturbed;

  const waiting = `select pid from pg_locks where relation = '${schema}.t105'::regclass and not granted
    and database = (select oid from pg_database where datname = current_database())`;
  await until(async () => (await source.query(waiting)).length > 0);
  // DDL that takes the tables in the other order would now meet a deadlock, if the move held the first.
  await locker.query(`lock table ${schema}.t104 nowait; rollback`);
  await locker.end();

  const { verification } = await move.reach((move) => move.state === "ready" || move.switchedAt);
  expect(verification).toMatchObject({
    ok: true,
    tables: 125,
    rows: "124",
    mismatches: [{ table: `${schema}.t101`, keys: ["(id)=(2)"] }],
  });
  expect(await rowsOf(target, schema)).toEqual(await rowsOf(twin, schema));
  const unanalyzed = `select relname from pg_class where relnamespace = '${schema}'::regnamespace and relkind = 'r' and reltuples < 0`;
  expect(await target.query(unanalyzed)).toEqual([]);
});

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
      await runIn(
        target,
        schema,
        "set session_replication_role = replica; set reshard.mover = on",
        "insert into t101 values (2)",
      );
      await run(source, "truncate t111; insert into t111 values (3)");
      await locker.query(`begin; lock table ${schema}.t105`);
    },
  });
  const move = await startMove(rig.fleet, keyspace, { connections: 1 });
  await disturbed;

  const locksOfWaiter = `select relname, granted from pg_locks join pg_stat_activity using (pid) join pg_class c on c.oid = relation
    where datname = current_database() and wait_event_type = 'Lock' and query ~ 'lock table' and relname ~ '^t1' order by 1`;
  const locks = await until(async () => {
    const found = await source.query(locksOfWaiter);
    return found.some(({ granted }) => !granted) && found;
  });
  // If it held t104 too, DDL that takes the tables in the other order would meet a deadlock.
  expect(locks).toEqual([{ relname: "t105", granted: false }]);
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

import { createShardedIds, readShardedId, shardedIdSql } from "@reshard/shardmap";
import { startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";
import { startMove } from "../support/shard.ts";
import { createKeyspace } from "./open.ts";

test("IDs from the SQL default route alone, and only grow through a move to a node whose clock is behind", async () => {
  await using fleet = await startFleet();
  const ddl = (schema, shard) =>
    `${shardedIdSql({ schema, shard })} create table photos (id bigint primary key default next_id())`;
  const app = await createKeyspace(fleet, "schemas", ddl, {});
  await using router = app.router;
  const make = async (count) => {
    const { rows } = await router.query(
      { shard: 2 },
      "insert into photos select from generate_series(1, $1) returning id",
      [count],
    );
    return rows.map(({ id }) => BigInt(id));
  };

  const before = new Date();
  const [first] = await make(1);
  const { time, shard } = readShardedId(first);
  expect({ shard, isNow: time >= before && time <= new Date() }).toEqual({ shard: 2, isNow: true });
  expect(new Set((await Promise.all([700, 700, 700].map(make))).flat()).size).toBe(2100);

  // To the function, ticks an hour ahead are a clock that has stepped back by an hour.
  await router.query(
    { shard: 2 },
    "select setval('next_id_ticks', nextval('next_id_ticks') + (3600000::bigint << 10))",
  );
  const [ahead, ...following] = await make(1100);
  const twin = createShardedIds({ shard: 2, after: ahead });
  expect(following).toEqual(following.map(() => twin()));

  await (await startMove(fleet, app.name, { shards: [2] })).reach("switched");
  const [moved] = await make(1);
  expect(moved).toBeGreaterThan(following.at(-1));
  const { rows } = await router.query(
    router.shardOfId(first),
    "select current_database() as db from photos where id = $1",
    [first],
  );
  expect(rows).toEqual([{ db: fleet.node("pg2").database }]);

  const locks =
    "select from pg_locks where locktype = 'advisory' and classid = 1381190217 and pid = pg_backend_pid()";
  const held = (client) => client.query("select next_id()").then(() => client.query(locks));
  expect((await router.transaction({ shard: 2 }, held)).rowCount).toBe(0);
});

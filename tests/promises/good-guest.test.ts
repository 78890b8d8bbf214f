import { until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createShard, runIn, startMove } from "../support/shard.ts";
import { slotsOf, startStage, untilCount, writeWal } from "../support/stage.ts";

const stage = await startStage();
const { fleet, source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

const TABLE =
  "create table t (id int primary key, n int); insert into t select n, 0 from generate_series(1, 100) n;";

test("a failed move's slot holds no more than maxRetainedWal", async () => {
  await using scene = await openBank();
  const move = await scene.move({ cutover: "manual", maxRetainedWal: "8MB" });
  await move.reach("ready");
  await source.query(`create unlogged table ${scene.schema}.scratch ()`);
  await move.reach("failed");
  expect(await slotsOf(source)).toHaveLength(1);
  await writeWal(source, 9);

  await untilCount(source, "pg_replication_slots", 0);
  await move.ask("cancel");
  await scene.expectCleanEnd();
});

test("a table that loses its key while the move is paused takes updates again, and they are moved", async () => {
  const { schema, keyspace } = await createShard(fleet, source, TABLE);
  const move = await startMove(fleet, keyspace, { cutover: "manual", retain: 0 });
  await move.reach("ready");
  await move.ask("pause", "paused");
  await runIn(source, schema, "alter table t drop constraint t_pkey");
  const update = () =>
    source
      .query(`update ${schema}.t set n = 1`)
      .catch((error) => error.code !== "55000" && Promise.reject(error));
  await until(update, { what: "updates to work" });
  await move.ask("resume", "ready");
  await move.ask("cutover", "done");
  expect(await target.query(`select sum(n)::int from ${schema}.t`)).toEqual([{ sum: 100 }]);
});

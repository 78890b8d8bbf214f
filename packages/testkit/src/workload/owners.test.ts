import { createBank, until } from "@reshard/sandbox";
import { expect, test } from "vitest";
import { startFleet, watchOwners } from "../index.ts";

test("the watch is silent while one node accepts a shard's writes, and reports a second", async () => {
  await using fleet = await startFleet({ worker: false });
  const bank = await createBank(fleet);
  const { schema } = bank.shards[1];
  await using watch = watchOwners(bank);
  await until(() => watch.probes > 10);
  expect(watch.problems).toEqual([]);

  await fleet
    .node("pg2")
    .query(`create schema ${schema}; create table ${schema}.appends (id int, write text, accepted_by name)`);
  await until(() => watch.problems.length);
  await watch.stop();
  expect(watch.problems[0]).toMatch(/^twoOwners: shard 1 /);
  expect(await fleet.node("pg1").query(`table ${schema}.appends`)).toEqual([]);
});

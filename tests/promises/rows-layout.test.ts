import { audit, createBank, startFleet, startWorkload, watchOwners } from "@reshard/testkit";
import { expect, test } from "vitest";
import { expectUnrepaired } from "../rows/stage.ts";
import { startMove } from "../support/shard.ts";

test("no client of any shard sees an error or loses a write, through moves that overlap, a rollback and a way home", async () => {
  await using fleet = await startFleet({ nodes: 3 });
  const bank = await createBank(fleet, { layout: "rows", shards: 5, accounts: 200 });
  await using workload = await startWorkload(bank, { paceMs: 15 });
  await using owners = watchOwners(bank);
  const start = (shards, to) => startMove(fleet, "bank", { shards, to });
  const settle = async (move, verb, state) => {
    await move.reach("switched");
    await workload.advance(3);
    await move.ask(verb, state);
    await expectUnrepaired(move);
    expect(await move.events("schema-changed", "slot-lost")).toEqual([]);
  };

  // Two of these find the same node empty, and all three have one source.
  const moves = await Promise.all([start([0], "pg2"), start([1], "pg2"), start([2], "pg3")]);
  await Promise.all([
    settle(moves[0], "cleanup", "done"),
    settle(moves[1], "rollback", "rolled-back"),
    settle(moves[2], "cleanup", "done"),
  ]);
  const [home, across] = await Promise.all([start([0], "pg1"), start([3], "pg2")]);
  await Promise.all([settle(home, "cleanup", "done"), settle(across, "cleanup", "done")]);
  await workload.advance(3);
  await Promise.all([workload.stop(), owners.stop()]);

  expect(bank.journal.errors()).toEqual({});
  expect([...(await audit(bank)).problems, ...owners.problems]).toEqual([]);
  const held = `select array(select distinct tenant from bank.accounts union select tenant from bank.appends) as tenants,
    array(select id from bank.transfers) as ids`;
  const found = (await Promise.all(fleet.nodes.map((node) => node.query(held)))).flat();
  const keys = (...ids) => ids.map((id) => bank.shards[id].key).sort();
  expect(found.map(({ tenants }) => tenants.sort())).toEqual([keys(0, 1, 4), keys(3), keys(2)]);
  const ids = found.flatMap((node) => node.ids.map(Number));
  expect(ids.length).toBe(bank.journal.writes.filter(({ table }) => table === "transfers").length);
  expect(new Set(ids.filter(Number.isSafeInteger)).size).toBe(ids.length);

  const [lost] = await fleet
    .node("pg2")
    .query(`set session_replication_role = replica; set reshard.mover = on;
    delete from bank.appends where id = (select max(id) from bank.appends) returning write`);
  expect((await audit(bank)).problems).toEqual([`lost: shard 3: ${lost.write}`]);
});

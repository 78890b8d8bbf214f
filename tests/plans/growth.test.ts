import { audit, createBank, leftovers, startFleet, startWorkload, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { owners, propose } from "./support.ts";

const tally = (names) => Object.values(Object.groupBy(names, String)).map((same) => same.length);

test("4 nodes grow to 8 under load through kills and a migration, one is drained and removed, and a tenant isolated", async () => {
  await using fleet = await startFleet({ nodes: 8, worker: false });
  const worker = await fleet.startWorker();
  const bank = await createBank(fleet, { shards: 8, accounts: 100, nodes: fleet.nodes.slice(0, 4) });
  await using workload = await startWorkload(bank, { paceMs: 25 });
  await workload.advance(1);

  const growth = await propose(fleet, { keyspace: "bank", goal: "rebalance", cutover: "manual", retain: 0 });
  expect(growth.moves).toHaveLength(4);
  await growth.ask("start", ({ moves }) => moves.some(({ phase }) => phase && phase !== "check"));
  const { port } = fleet.orchestrator;
  await Promise.all([worker.stop("SIGKILL"), fleet.orchestrator.stop("SIGKILL")]);
  await fleet.startOrchestrator({ port, worker: true });
  await growth.reach(({ moves }) => moves.some(({ state }) => state === "ready"));
  const files = [{ name: "001_note.sql", sql: "alter table accounts add note text default 'migrated'" }];
  const migration = await fleet.must("POST", "/keyspaces/bank/migrations", { files });
  await until(async () => (await fleet.must("GET", `/migrations/${migration.id}`)).finishedAt);
  await growth.reach(async ({ state }) => {
    if (state === "ready") await growth.refusal("cutover");
    return state === "done";
  });
  expect(tally(await owners(fleet, "bank"))).toEqual([1, 1, 1, 1, 1, 1, 1, 1]);
  for (const { id, node } of (await bank.map()).shards)
    expect(await fleet.node(node).query(`select distinct note from bank_${id}.accounts`)).toEqual([
      { note: "migrated" },
    ]);
  expect(await fleet.must("GET", "/moves")).toHaveLength(4);
  expect((await propose(fleet, { keyspace: "bank", goal: "rebalance" })).moves).toEqual([]);

  const drain = await propose(fleet, { keyspace: "bank", goal: "drain", node: "pg1", retain: 0 });
  await drain.ask("start", "done");
  expect((await propose(fleet, { keyspace: "bank", goal: "rebalance" })).moves).toEqual([]);
  // A client without the router learns of a move only from the old node's refusal.
  const [
    {
      to: node,
      shards: [shard],
    },
  ] = drain.moves;
  await until(() =>
    bank.journal.writes.some(
      (write) => write.name.startsWith("direct") && write.shard === shard && write.node === node,
    ),
  );
  await fleet.must("DELETE", "/nodes/pg1");

  // The node that took the drained shard has two, and keeps only the tenant's.
  const { key } = bank.shards[shard];
  const isolation = await propose(fleet, { keyspace: "bank", goal: "isolate", key, node, retain: 0 });
  await isolation.ask("start", "done");
  expect((await owners(fleet, "bank")).flatMap((owner, id) => (owner === node ? id : []))).toEqual([shard]);
  expect(await fleet.must("GET", "/reservations")).toMatchObject([{ node, kind: "dedicated", key }]);

  await workload.advance(1);
  await workload.stop();
  expect(bank.journal.errors()).toEqual({});
  expect((await audit(bank)).problems).toEqual([]);
  for (const each of fleet.nodes) expect(await leftovers(each)).toEqual([]);
});

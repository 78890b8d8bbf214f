import { audit, createBank, startWorkload } from "@reshard/sandbox";
import { afterAll, expect, test } from "vitest";
import { sharedNodes, startFleet, startProxy } from "../index.ts";

const fleet = await startFleet({ nodes: 1, worker: false });
afterAll(() => fleet[Symbol.asyncDispose]());
const [node] = fleet.nodes;

let banks = 0;
async function usedBank() {
  const bank = await createBank(fleet, { keyspace: `bank${++banks}`, accounts: 20 });
  await using workload = await startWorkload(bank, { paceMs: 0 });
  await workload.advance(20);
  return bank;
}

test("an undisturbed workload has no errors and passes the audit", async () => {
  const bank = await usedBank();
  expect(bank.journal.errors()).toEqual({});
  expect(new Set(bank.journal.writes.map((write) => write.node))).toEqual(new Set(["pg1"]));
  expect(await audit(bank)).toMatchObject({ ok: true, problems: [] });
});

const first = "where id = (select min(id) from appends)";
test.each([
  ["lost", `delete from appends ${first}`],
  ["doubled", `insert into appends (write) select write from appends ${first}`],
  ["phantom", "insert into appends (write) values ('nobody')"],
  ["unbalanced", "update accounts set balance = balance + 1 where id = 1"],
  ["repeatedIds", `insert into appends (id, write) select id, 'other' from appends ${first}`],
  ["twoOwners", `update appends set accepted_by = 'elsewhere' ${first}`],
])("the audit reports %s after: %s", async (kind, damage) => {
  const bank = await usedBank();
  await node.query(`set local search_path = ${bank.shards[1].schema}; ${damage}`);
  expect(await audit(bank)).toMatchObject({ ok: false, [kind]: [expect.stringMatching(/^shard 1: /)] });
});

test("the audit reports a write that is there though its client was told that it failed", async () => {
  const bank = await usedBank();
  const [write] = bank.journal.writes;
  write.outcome = "failed";
  expect((await audit(bank)).problems).toEqual([`phantom: shard ${write.shard}: ${write.name}`]);
});

test("a lost reply makes a write unknown at COMMIT, and failed before it", async () => {
  await using proxy = await startProxy(sharedNodes()[0]);
  const bank = await createBank(fleet, { keyspace: "cut", shards: 1 });
  const throughProxy = { ...fleet, node: () => ({ url: proxy.rewriteUrl(node.url) }) };
  const workload = await startWorkload({ ...bank, fleet: throughProxy }, { routed: 0, direct: 1 });

  await proxy.on("commit\0", { dropReply: true });
  await proxy.on("insert into", { dropReply: true });
  await workload.advance();
  await workload.stop();

  expect(bank.journal.counts).toMatchObject({ unknown: 1, failed: 1 });
  expect((await audit(bank)).problems).toEqual([]);
});

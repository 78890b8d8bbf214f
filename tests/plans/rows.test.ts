import { audit, createBank, type Fleet, startFleet, startWorkload } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { owners, propose, routes } from "./support.ts";

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet({ nodes: 4 });
});
afterAll(() => fleet?.[Symbol.asyncDispose]());

test("under load, a new node gets shards from two, a drained one is removed, and a tenant gets a node to itself", async () => {
  const bank = await createBank(fleet, {
    layout: "rows",
    shards: 3,
    accounts: 100,
    nodes: fleet.nodes.slice(0, 2),
  });
  await using workload = await startWorkload(bank, { paceMs: 25, direct: 0 });
  const run = async (request) => {
    const plan = await propose(fleet, { keyspace: "bank", retain: 0, ...request });
    await plan.ask("start", "done");
    await workload.advance(2);
    return plan;
  };
  expect(routes(await run({ moves: [{ shards: [1, 2], to: "pg3" }] }))).toEqual(["1 pg2>pg3", "2 pg1>pg3"]);
  expect(routes(await run({ goal: "drain", node: "pg2" }))).toEqual([]);
  await fleet.must("DELETE", "/nodes/pg2");

  const { key } = bank.shards[1];
  expect(routes(await run({ goal: "isolate", key }))).toEqual(["3 pg3>pg4"]);
  expect(await fleet.must("GET", `/keyspaces/bank/route?key=${key}`)).toMatchObject({
    shard: 3,
    node: "pg4",
  });
  await fleet.must("PATCH", "/nodes/pg4", { weight: 10 });
  expect(routes(await propose(fleet, { keyspace: "bank", goal: "rebalance" }))).toEqual([]);
  await fleet.must("DELETE", "/reservations/pg4");
  expect((await propose(fleet, { keyspace: "bank", goal: "rebalance" })).moves[0].to).toBe("pg4");

  await workload.stop();
  expect(bank.journal.errors()).toEqual({});
  const pinned = {
    ...bank,
    map: async () => {
      const map = await bank.map();
      return { ...map, shards: map.shards.with(1, { ...map.shards[3], id: 1 }) };
    },
  };
  expect((await audit(pinned)).problems).toEqual([]);
  const tenants = (node) => fleet.node(node).query("select distinct tenant from bank.accounts");
  expect([await tenants("pg4"), await tenants("pg3")]).toEqual([
    [{ tenant: key }],
    [{ tenant: bank.shards[2].key }],
  ]);
});

async function createNotes(name, node, routing) {
  await node.query(`create schema ${name}; create table ${name}.notes (tenant integer not null, id serial primary key);
    insert into ${name}.notes select generate_series(1, 100)`);
  const layout = { kind: "rows", tables: { [`${name}.notes`]: "tenant" } };
  await fleet.must("POST", "/keyspaces", { name, nodes: [node.name], layout, routing });
  return {
    run: async (request) =>
      (await propose(fleet, { keyspace: name, retain: 0, ...request })).ask("start", "done"),
    held: async (on) => (await on.query(`select min(tenant), count(*)::integer from ${name}.notes`))[0],
  };
}

test("a range is split at its median and half moved, merged again, and its home drained and removed", async () => {
  const [home, other] = [await fleet.addNode(), fleet.node("pg3")];
  const { run, held } = await createNotes("ranges", home, {
    kind: "range",
    type: "integer",
    ranges: [{ from: null, to: null }],
  });
  const { change } = await run({ goal: "split", shard: 0, to: "pg3" });
  const at = Number(change.rule.at);
  expect(Math.abs(at - 50.5)).toBeLessThan(2);
  expect([await held(home), await held(other)]).toEqual([
    { min: 1, count: at - 1 },
    { min: at, count: 101 - at },
  ]);

  const merge = await propose(fleet, { keyspace: "ranges", goal: "merge", shards: [0, 1], to: home.name });
  expect((await merge.ask("start", "switched")).waitingFor).toContain("cleanup");
  await merge.ask("cleanup", "done");
  expect(await owners(fleet, "ranges")).toEqual([home.name]);

  await run({ goal: "drain", node: home.name, nodes: ["pg3"] });
  await fleet.must("DELETE", `/nodes/${home.name}`);
  expect(await held(other)).toEqual({ min: 1, count: 100 });
  expect((await fleet.must("GET", "/doctor")).findings).toEqual([]);
});

test("a hash keyspace doubles and halves its shards", async () => {
  const { run } = await createNotes("hashed", fleet.node("pg1"), { kind: "hash", shards: 2 });
  expect((await run({ goal: "split" })).nodes[0].after.shards).toBe(4);
  expect(await owners(fleet, "hashed")).toHaveLength(4);
  expect((await run({ goal: "merge" })).nodes[0].after.shards).toBe(2);
  expect(await owners(fleet, "hashed")).toHaveLength(2);
});

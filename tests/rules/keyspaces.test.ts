import { shardOf } from "@reshard/shardmap";
import { type Fleet, startFleet } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startMove } from "../support/shard.ts";
import { createApp } from "./app.ts";

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet();
  for (const { name } of fleet.nodes) await fleet.must("PATCH", `/nodes/${name}`, { region: "eu" });
});
afterAll(() => fleet[Symbol.asyncDispose]());

const codeOf = async (method, path, body) => (await fleet.api(method, path, body)).body.code;
const months = [{ to: "2027-01-01" }, { from: "2027-01-01", to: "2027-02-01" }, { from: "2027-02-01" }];
const CASES = [
  [
    "text",
    { kind: "ring", members: [{ name: "a" }, { name: "b", weight: 2 }], pins: ["é"] },
    [..."abcdefghé", ""],
  ],
  [
    "timestamptz",
    { kind: "range", type: "time", ranges: months },
    ["2026-12-31T23:59:59.999999Z", "2027-01-01T00:00Z", "infinity"],
  ],
  [
    "bigint",
    { kind: "directory", keys: ["9007199254740993", ["9007199254740992", 5]] },
    ["9007199254740993", "9007199254740992", 5],
  ],
  [
    "text",
    { kind: "geo", regions: [{ name: "eu", shards: 2, prefixes: ["de", "fr"] }] },
    ["de:1", "de:2", "fr:1", "fr:2", "fr"],
  ],
];

test("every rule is enforced by the fence, its shards move, and doctor rebuilds it from the nodes", async () => {
  const apps = [];
  for (const [type, routing, keys] of CASES) {
    const app = await createApp(fleet, type, routing);
    await app.register();
    await app.expectFenced(keys);
    apps.push({ app, keys });
  }
  await Promise.all(apps.map(({ app }) => app.move([0], "pg2")));
  for (const { app, keys } of apps) {
    const { routing, layout } = await app.map();
    const left = keys.filter((key) => shardOf(routing, key, layout.keyTypes) === 2).length;
    expect(keys.some((key) => shardOf(routing, key, layout.keyTypes) === 0)).toBe(true);
    const counts = fleet.nodes.map((node) => node.query(`select count(*)::int as n from ${app.name}.lines`));
    expect((await Promise.all(counts)).flat()).toEqual([{ n: left }, { n: keys.length - left }]);
    await app.expectFenced(keys);
  }
  for (const { app } of apps.slice(2))
    expect([await app.acceptingNodes("77"), await app.acceptingNodes(null)]).toEqual([[], []]);
  const owned = `select reshard.owns($1, tenant) as owned from unnest($2::timestamptz[]) tenant`;
  expect(await fleet.node("pg1").query(owned, [apps[1].app.name, apps[1].keys])).toEqual(
    [false, false, true].map((owned) => ({ owned })),
  );

  await apps[0].app.change({ kind: "pin", key: "a" });
  const maps = () => Promise.all(apps.map(async ({ app }) => ({ ...(await app.map()), version: 0 })));
  const before = await maps();
  await fleet.control.query("delete from reshard_control.keyspaces");
  expect((await fleet.must("POST", "/doctor/fix")).findings).toEqual([]);
  expect(await maps()).toEqual(before);

  for (const { app } of apps) await fleet.must("DELETE", `/keyspaces/${app.name}`);
  for (const node of fleet.nodes)
    expect(await node.query("select from pg_proc where proname ~ '^rule_'")).toEqual([]);
});

test("registration refuses a row with no shard, a gap, a rule that does not fit the key, and the wrong region", async () => {
  const { name, request } = await createApp(
    fleet,
    "text",
    { kind: "directory", keys: ["a"] },
    { nodes: ["pg1"] },
  );
  await fleet.node("pg1").query(`insert into ${name}.orders (tenant) values ('a'), ('b')`);
  const register = (routing) => codeOf("POST", "/keyspaces", { ...request, routing });
  expect(await register(request.routing)).toBe("misplaced-row");
  expect(await register({ kind: "range", type: "text", ranges: [{ to: "m" }] })).toBe("map-gap");
  expect(await register({ kind: "range", type: "time", ranges: months })).toBe("key-mismatch");
  expect(await register({ kind: "external", shards: 2 })).toBe("layout-mismatch");
  expect(await register({ kind: "geo", regions: [{ name: "us", shards: 1, prefixes: ["a", "b"] }] })).toBe(
    "outside-region",
  );
  expect(await fleet.node("pg1").query("select from pg_proc where proname ~ '^rule_'")).toEqual([]);
});

test("a schema for each tenant takes a new tenant, and no change that would part a key from its rows", async () => {
  const layout = { kind: "schemas", names: ["t_acme"] };
  await fleet.must("POST", "/keyspaces", {
    name: "saas",
    layout,
    routing: { kind: "directory", keys: ["acme"] },
  });
  await fleet.node("pg2").query("create schema t_globex; create table t_globex.t as select 1 as id");
  const route = "/keyspaces/saas/route?key=globex";
  expect(await codeOf("GET", route)).toBe("unknown-key");
  const change = { kind: "add-shard", keys: ["globex"], schema: "t_globex" };
  expect(await codeOf("POST", "/keyspaces/saas/routing", { ...change, node: "pg1" })).toBe(
    "ambiguous-schema",
  );
  const added = await fleet.cli(..."routing add-shard saas globex --node pg2 --schema t_globex".split(" "));
  expect(added).toMatchObject({ code: 0, output: expect.stringMatching(/^1 +pg2 +globex$/m) });
  expect(await fleet.must("GET", route)).toMatchObject({ shard: 1, node: "pg2" });
  expect(await codeOf("POST", "/keyspaces/saas/routing", { kind: "pin", key: "acme" })).toBe("routing-fixed");

  await (await startMove(fleet, "saas", { shards: [1], to: "pg1", retain: 0 })).reach("done");
  expect(await fleet.node("pg1").query("select reshard.enter('saas', 1); table t_globex.t")).toEqual([
    { id: 1 },
  ]);
});

test("empty schemas go to nodes of their region, and external routing has a map and no keys", async () => {
  await fleet.must("PATCH", "/nodes/pg1", { region: "us" });
  const regions = [
    { name: "eu", shards: 2 },
    { name: "us", shards: 2 },
  ];
  const create = (name, routing) =>
    fleet.must("POST", "/keyspaces", { name, layout: { kind: "schemas", pattern: `${name}_%d` }, routing });
  const nodesOf = async (name) =>
    (await fleet.must("GET", `/keyspaces/${name}/map`)).shards.map(({ node }) => node);
  await create("geo", { kind: "geo", regions });
  expect(await nodesOf("geo")).toEqual(["pg2", "pg2", "pg1", "pg1"]);
  await create("own", { kind: "external", shards: 2 });
  expect(await nodesOf("own")).toEqual(["pg1", "pg2"]);
  expect(await codeOf("GET", "/keyspaces/own/route?key=a")).toBe("external-routing");
});

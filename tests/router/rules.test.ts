import { fenceLostShard, readOwnership } from "@reshard/node";
import { Lookup, lookupTablesSql, Outbox, outboxTablesSql } from "@reshard/router";
import { type Fleet, startFleet, until, withSession } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { serveMap } from "../../packages/router/test/map-server.ts";
import { createKeyspace, open } from "./open.ts";

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet({ worker: false });
});
afterAll(() => fleet[Symbol.asyncDispose]());

const NOTES = "create table notes (tenant text, n int)";
const change = (app, body) => fleet.must("POST", `/keyspaces/${app.name}/routing`, body);

/** A router that hears of a map only when it asks. */
async function openDeaf(stack, app, more = {}) {
  const maps = stack.use(await serveMap(app.router.map()));
  const router = stack.use(
    await open(fleet, app.name, app.settings, {
      ...maps.options,
      keyspace: app.name,
      fallbackMap: maps.map,
      ...more,
    }),
  );
  await until(() => maps.waiting.size === 1);
  const catchUp = async () => {
    maps.map = await fleet.must("GET", `/keyspaces/${app.name}/map`);
  };
  return { router, catchUp, maps };
}

test("a router that missed a change of rule fetches it, and gives up a shard that it named by number", async () => {
  await using stack = new AsyncDisposableStack();
  const app = await createKeyspace(fleet, "rows", NOTES, { notes: "tenant" }, "doubled");
  stack.use(app.router);
  const deaf = [await openDeaf(stack, app), await openDeaf(stack, app), await openDeaf(stack, app)];
  await change(app, { kind: "double" });
  // As the node is until the new map is published: it still admits the four shards of the rule before.
  const admit = (bits) =>
    fleet.node("pg1").query("update reshard.members set earlier = $1 where keyspace = 'doubled'", [bits]);
  await admit(Buffer.of(0b1111));
  expect(await deaf[2].router.scatter("select * from notes").count()).toBe(0);
  await admit(null);
  for (const { catchUp } of deaf) await catchUp();

  const [byKey, byNumber, across] = deaf.map(({ router }) => router);
  await byKey.query("acme", "insert into notes values ('acme', 1)");
  await expect(byNumber.query({ shard: 1 }, "select")).rejects.toMatchObject({ code: "rule-changed" });
  expect(await across.scatter("select * from notes").rows()).toEqual([{ tenant: "acme", n: 1 }]);
  expect(deaf.map(({ router }) => router.map().generation)).toEqual([2, 2, 2]);
  expect(() => byKey.shardOfId(1n)).toThrow(/generation 2/);
});

test("writes to a salted key spread over its sub-keys, and a read gathers them", async () => {
  const app = await createKeyspace(fleet, "rows", NOTES, { notes: "tenant" }, "salted");
  await using router = app.router;
  const write = (n, key = router.keyForWrite("hot")) =>
    router.query(key, "insert into notes values ($1, $2)", [key, n]);
  await write(0);
  await change(app, { kind: "salt", key: "hot", count: 4 });
  await until(() => router.map().generation === 2);
  for (let n = 1; n < 40; n++) await write(n);
  await write(-1, "cold");

  const notes = await router
    .scatterKeys(["hot", "hot"], "select * from notes where tenant = any($1)")
    .rows({ orderBy: ["n"] });
  expect(notes.map(({ n }) => n)).toEqual([...Array(40).keys()]);
  expect(new Set(notes.map(({ tenant }) => tenant)).size).toBeGreaterThan(2);
});

const ORG = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const BY_DAY = { kind: "range", type: "time", ranges: [{ to: "2020-01-05" }, { from: "2020-01-05" }] };

test.each([
  ["compound", { a: "uuid", b: "int" }, ["uuid", "integer"], { kind: "hash", shards: 8 }, (n) => [ORG, n]],
  ["timed", { a: "timestamptz" }, ["time"], BY_DAY, (n) => new Date(Date.UTC(2020, 0, n))],
])(
  "a %s key works in the filter of a move, in batches and in the lookup",
  async (name, types, keyTypes, routing, keyOf) => {
    const columns = Object.keys(types);
    const own = ["shard_key", "shard_key_2"].slice(0, columns.length);
    for (const node of fleet.nodes)
      await node.query(`create schema ${name}; create table ${name}.notes (${columns.map((c) => `${c} ${types[c]}`)});
      ${lookupTablesSql({ schema: name, keyTypes })}`);
    const tables = {
      [`${name}.notes`]: columns,
      [`${name}.lookup_entries`]: own,
      [`${name}.lookup_claims`]: own,
    };
    await fleet.must("POST", "/keyspaces", {
      name,
      nodes: ["pg1", "pg2"],
      placement: "round-robin",
      layout: { kind: "rows", tables },
      routing,
    });
    await using router = await open(fleet, name, { options: "-c timezone=Asia/Tokyo" });
    const lookup = new Lookup(router, { schema: name });
    const keys = Array.from({ length: 10 }, (_, n) => keyOf(n));
    const places = columns.map((_, i) => `$${i + 1}`);
    for (const [n, key] of keys.entries()) {
      await lookup.claim(key, { n: `${n}` }, (client) =>
        client.query(`insert into ${name}.notes values (${places})`, [key].flat()),
      );
      expect(router.route(await lookup.find("n", `${n}`))).toEqual(router.route(key));
    }
    await lookup.sweep({ olderThanMs: 0 });

    for (const node of fleet.nodes)
      await node.query("insert into reshard.copies values ($1, 0, gen_random_uuid(), 7)", [name]);
    expect(await router.scatter(`select * from ${name}.notes`).count()).toBe(10);
    const batch = `select * from ${name}.notes where (${columns}) in (select * from unnest(${columns.map((c, i) => `${places[i]}::${types[c]}[]`)}))`;
    expect(await router.scatterKeys(keys.slice(3), batch).count()).toBe(7);
    // A date is UTC's midnight to the rule, and would be Tokyo's to the session.
    if (name === "timed")
      expect(await router.scatterKeys(["2020-01-05", "1577836800.000000"], batch).count()).toBe(2);
  },
);

test("an external keyspace is routed by the application's function, or by number", async () => {
  const names = ["outer_0", "outer_1"];
  await fleet.node("pg1").query(names.map((name) => `create schema ${name};`).join(""));
  const routing = { kind: "external", shards: 2 };
  await fleet.must("POST", "/keyspaces", { name: "outer", layout: { kind: "schemas", names }, routing });
  const sql = "select current_schema()::text as name";

  await using own = await open(fleet, "outer", {}, { shardOf: (key) => key.length - 1 });
  expect((await own.query("ab", sql)).rows).toEqual([{ name: "outer_1" }]);
  const batches = own.scatterKeys(["a", "ab", "b"], `${sql}, $1::text[] as keys`);
  expect(await batches.rows({ orderBy: ["name"] })).toEqual([
    { name: "outer_0", keys: ["a", "b"] },
    { name: "outer_1", keys: ["ab"] },
  ]);
  await expect(own.query("abc", sql)).rejects.toMatchObject({ code: "unknown-shard" });

  await using bare = await open(fleet, "outer");
  expect((await bare.query({ shard: 0 }, sql)).rows).toEqual([{ name: "outer_0" }]);
  await expect(bare.query("a", sql)).rejects.toMatchObject({ code: "external-routing" });
  await expect(bare.query({ shard: "0" }, sql)).rejects.toMatchObject({ code: "unknown-shard" });
});

test("a key that the directory has only just gained is found", async () => {
  await using stack = new AsyncDisposableStack();
  await fleet.node("pg1").query("create schema listed");
  const [layout, routing] = [
    { kind: "schemas", names: ["listed"] },
    { kind: "directory", keys: [["old"]] },
  ];
  await fleet.must("POST", "/keyspaces", { name: "listed", layout, routing });
  const app = { name: "listed", router: stack.use(await open(fleet, "listed")) };
  const { router, catchUp } = await openDeaf(stack, app);
  await expect(router.query("new", "select")).rejects.toMatchObject({ code: "unknown-key" });
  await change(app, { kind: "add-keys", shard: 0, keys: ["new"] });
  await catchUp();
  expect((await router.query("new", "select")).rowCount).toBe(1);
});

test("a scatter query reads a schema that the directory has only just gained, or fails", async () => {
  await using stack = new AsyncDisposableStack();
  const fill = (node, name) =>
    fleet.node(node).query(`create schema ${name}; create table ${name}.notes as select 1 as n`);
  await Promise.all([fill("pg1", "grown_0"), fill("pg2", "grown_1")]);
  await fleet.must("POST", "/keyspaces", {
    name: "grown",
    layout: { kind: "schemas", names: ["grown_0"] },
    routing: { kind: "directory", keys: ["old"] },
  });
  const app = { name: "grown", router: stack.use(await open(fleet, "grown")) };
  const [late, cutOff] = [await openDeaf(stack, app), await openDeaf(stack, app, { deadlineMs: 1000 })];
  await change(app, { kind: "add-shard", keys: ["new"], node: "pg2", schema: "grown_1" });
  const count = ({ router }) => router.scatter("select * from notes").count();

  cutOff.maps.goDown();
  // On a busy machine, the deadline may pass before the node has answered.
  await expect(count(cutOff)).rejects.toMatchObject({
    code: expect.stringMatching(/^(map-unavailable|deadline-exceeded)$/),
  });
  // As if the orchestrator had died before it published the map.
  expect(await count(late)).toBe(1);
  await late.catchUp();
  expect(await count(late)).toBe(2);
});

test("rows that a node kept of a shard that was taken from it do not count, also under a later rule", async () => {
  for (const node of fleet.nodes)
    await node.query(`create schema stray; set local search_path = stray; ${NOTES}`);
  await fleet.must("POST", "/keyspaces", {
    name: "stray",
    nodes: ["pg1", "pg2"],
    placement: { pg1: [0], pg2: [1] },
    layout: { kind: "rows", tables: { "stray.notes": "tenant" } },
    routing: { kind: "directory", keys: ["a", "b"] },
  });
  await using router = await open(fleet, "stray");
  const insert = "insert into stray.notes values ($1, 1)";
  for (const key of ["a", "b"]) await router.query(key, insert, [key]);
  // pg1 as it is when restored from a backup in which it had both shards, and then fenced.
  await withSession(fleet.node("pg1").url, async (client) => {
    await client.query(
      "update reshard.ownership set owned = true, epoch = 0 where keyspace = 'stray' and shard = 1",
    );
    await client.query(insert, ["b"]);
    const stale = (await readOwnership(client)).find((row) => row.keyspace === "stray" && row.shard === 1);
    await fenceLostShard(client, stale, "pg2", 1);
  });
  const notes = router.scatter("select * from stray.notes");
  expect(await notes.count()).toBe(2);
  await change({ name: "stray" }, { kind: "pin", key: "a" });
  expect(await notes.count()).toBe(2);
});

test("a key that has left the directory holds no value and stops no sweep", async () => {
  await fleet.node("pg1").query(`create schema gone; set local search_path = gone;
    ${lookupTablesSql()} ${outboxTablesSql()}`);
  const names = ["lookup_entries", "lookup_claims", "outbox_messages", "outbox_receipts"];
  await fleet.must("POST", "/keyspaces", {
    name: "gone",
    nodes: ["pg1"],
    layout: { kind: "rows", tables: Object.fromEntries(names.map((name) => [`gone.${name}`, "shard_key"])) },
    routing: { kind: "directory", keys: [["index", "leaver", "stayer"]] },
  });
  await using router = await open(fleet, "gone", { options: "-c search_path=gone" });
  const [lookup, outbox] = [new Lookup(router, { keyOf: () => "index" }), new Outbox(router)];
  const values = { email: ["a", "b"] };
  await lookup.claim("leaver", values, (client) =>
    outbox.send(client, { from: "leaver", to: "stayer", topic: "bye" }),
  );
  await outbox.deliver({ bye() {} });
  await router.transaction("leaver", (client) => lookup.release(client, "leaver", values));
  await change({ name: "gone" }, { kind: "remove-keys", keys: ["leaver"] });

  expect(await lookup.find("email", "a")).toBeUndefined();
  await lookup.claim("stayer", { email: "a" }, () => {});
  await Promise.all([lookup, outbox].map((tool) => tool.sweep({ olderThanMs: 0 })));
  const left =
    "select count(*)::int from gone.lookup_entries union all select count(*)::int from gone.outbox_receipts";
  expect(await fleet.node("pg1").query(left)).toEqual([{ count: 1 }, { count: 0 }]);
});

test("a write under a sub-key that the rule has just dropped is refused, as no read would gather it", async () => {
  await using stack = new AsyncDisposableStack();
  const app = await createKeyspace(fleet, "rows", NOTES, { notes: "tenant" }, "unsalted");
  stack.use(app.router);
  await change(app, { kind: "salt", key: "hot", count: 2 });
  await until(() => app.router.map().generation === 2);
  const { router, catchUp } = await openDeaf(stack, app);
  await change(app, { kind: "unsalt", key: "hot" });
  await catchUp();
  const key = router.keyForWrite("hot");
  await expect(router.query(key, "insert into notes values ($1, 1)", [key])).rejects.toMatchObject({
    code: "rule-changed",
  });
  expect(router.keyForWrite("hot")).toBe("hot");
});

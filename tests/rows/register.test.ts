import { randomBytes } from "node:crypto";
import { type Fleet, type FleetNode, leftovers, startFleet, until } from "@reshard/testkit";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { layout, routing, SHOP, shop, tenantsOn } from "./register-shop.ts";

let fleet: Fleet;
let pg1: FleetNode;
let pg2: FleetNode;
const [[here], [there]] = [tenantsOn(0), tenantsOn(1)];

beforeAll(async () => {
  fleet = await startFleet({ worker: false });
  [pg1, pg2] = fleet.nodes;
});
afterAll(() => fleet[Symbol.asyncDispose]());
beforeEach(async () => {
  for (const { name } of await fleet.must("GET", "/keyspaces"))
    await fleet.must("DELETE", `/keyspaces/${name}`);
  for (const node of [pg1, pg2])
    await node.query(`drop schema public cascade; create schema public; ${SHOP}`);
});

const register = (more = {}) => fleet.api("POST", "/keyspaces", { ...shop, ...more });
const patch = (more) => fleet.api("PATCH", "/keyspaces/shop", { layout: { ...layout, ...more } });
const codes = ({ body }) => [...new Set(body.findings?.map(({ code }) => code) ?? [body.code])];
const owners = async () => (await fleet.must("GET", "/keyspaces/shop/map")).shards.map(({ node }) => node);
const order = (node, tenant) =>
  node.query("insert into orders (tenant_id) values ($1) returning id", [tenant]);
const traces = async (node) => [
  ...(await leftovers(node)),
  ...(await node.query(
    "select nspname from pg_namespace where nspname = 'reshard' union all select polname from pg_policy",
  )),
];
const feeds = async () => (await fleet.must("GET", "/keyspaces/shop/references")).map(({ node }) => node);

test("one node gets every shard, and removal leaves its database as it was", async () => {
  await order(pg1, there);
  const dump = async () => (await pg1.dump("--schema-only")).replace(/^\\.*restrict.*$/gm, "");
  const before = await dump();
  const request = { nodes: ["pg1"], layout: { ...layout, policy: true } };

  const rehearsal = await register({ ...request, dryRun: true });
  expect(rehearsal.body).toMatchObject({
    findings: [],
    placement: { pg1: [0, 1, 2, 3, 4, 5, 6, 7] },
    blocks: [],
  });
  expect(rehearsal.body.warnings.map(({ code }) => code)).toEqual(["unique-without-key"]);
  expect(await traces(pg1)).toEqual([]);

  expect(await register(request)).toMatchObject({
    status: 201,
    body: { layout: { home: "pg1", keyTypes: ["text"] } },
  });
  expect(new Set(await owners())).toEqual(new Set(["pg1"]));
  expect(await leftovers(pg1)).toContain("trigger reshard_insert on events_early");
  expect(await feeds()).toEqual([]);
  await order(pg1, there);

  await fleet.must("DELETE", "/keyspaces/shop");
  expect(await dump()).toBe(before);
});

test("a layout that does not fit is refused with all findings, and nothing changes", async () => {
  await pg1.query("create table forgotten (id int)");
  const tables = { ...layout.tables, "public.events": "nobody", "public.ghost": "tenant_id" };
  const answer = await register({ nodes: ["pg1"], layout: { ...layout, tables, home: "pg2" } });
  expect(answer.status).toBe(422);
  expect(codes(answer).sort()).toEqual([
    "invalid-home",
    "unclassified-table",
    "unknown-column",
    "unknown-table",
  ]);
  expect(await traces(pg1)).toEqual([]);
});

test("nodes whose tables or reference rows differ are refused, and empty reference tables are not", async () => {
  await pg2.query("alter table orders add extra int");
  expect(codes(await register())).toEqual(["tables-differ"]);
  await pg2.query("alter table orders drop extra; update plans set name = 'gratis'");
  expect(codes(await register())).toEqual(["reference-differs"]);
  await pg2.query("delete from plans");
  expect((await register()).status).toBe(201);
  expect(await owners()).toEqual(["pg1", "pg2", "pg1", "pg2", "pg1", "pg2", "pg1", "pg2"]);
});

test("a split fleet needs its placement, which is checked against the rows, and gets disjoint sequences", async () => {
  await Promise.all([order(pg1, here), order(pg2, there)]);
  expect(codes(await register())).toEqual(["placement-needed"]);
  expect(codes(await register({ placement: { pg1: [0, 1], pg2: [1, 9] } }))).toEqual(["invalid-placement"]);
  const swapped = await register({ nodes: ["pg2", "pg1"], placement: "round-robin" });
  expect(swapped.body.findings.map(({ message }) => message)).toEqual([
    expect.stringContaining(`Row (id)=(1) in public.orders on node pg2 has key "${there}"`),
    expect.stringContaining(`Row (id)=(1) in public.orders on node pg1 has key "${here}"`),
  ]);
  for (const node of [pg1, pg2]) expect(await traces(node)).toEqual([]);

  const placement = { pg1: [0, 2, 4, 6], pg2: [1, 3, 5, 7] };
  expect((await register({ placement, dryRun: true })).body.blocks).toHaveLength(6);
  expect((await register({ placement })).status).toBe(201);
  const [{ max }] = await pg1.query(
    "select max_value as max from pg_sequences where sequencename = 'orders_id_seq'",
  );
  expect(Number((await order(pg1, here))[0].id)).toBeLessThan(Number(max));
  expect(Number((await order(pg2, there))[0].id)).toBeGreaterThan(Number(max));
});

test("a sequence with no room for two nodes is refused", async () => {
  await pg2.query(
    "alter sequence orders_id_seq maxvalue 1000; select nextval('orders_id_seq'), nextval('orders_id_seq')",
  );
  expect(codes(await register())).toEqual(["sequence-no-room"]);
});

test("a row that slips in before the fence is found, and the fence is taken back", async () => {
  const writer = await pg2.connect();
  await writer.query(`begin; insert into orders (tenant_id) values (${here})`);
  const answer = register();
  await until(async () => (await leftovers(pg1)).length > 0, { what: "the first node's fence" });
  await writer.query("commit");
  expect(codes(await answer)).toEqual(["misplaced-row"]);
  for (const node of [pg1, pg2]) expect(await traces(node)).toEqual([]);
});

test("a schema is in one keyspace only, whatever the layouts", async () => {
  const schemas = {
    name: "other",
    nodes: ["pg1"],
    layout: { kind: "schemas", names: ["public"] },
    routing: { ...routing, shards: 1 },
  };
  await fleet.must("POST", "/keyspaces", schemas);
  expect(codes(await register({ nodes: ["pg1"] }))).toEqual(["schema-taken"]);
  await fleet.must("DELETE", "/keyspaces/other");
  await fleet.must("POST", "/keyspaces", { ...shop, nodes: ["pg1"] });
  expect(codes(await fleet.api("POST", "/keyspaces", { ...schemas, dryRun: true }))).toEqual([
    "schema-taken",
  ]);
  expect(codes(await register({ name: "again", nodes: ["pg1"] }))).toEqual(["schema-taken"]);
});

test("a role that lacks privileges, or BYPASSRLS for the policy, is refused", async () => {
  const role = { name: `r_${randomBytes(4).toString("hex")}`, password: "secret" };
  const node = await fleet.addNode({ role, prepare: (database) => database.query(SHOP) });
  const request = { nodes: [node.name], layout: { ...layout, policy: true } };
  expect(codes(await register(request))).toEqual(["missing-privilege", "row-security"]);
  await fleet.removeNode(node);
});

test("a lost control database is rebuilt from the nodes' highest epochs", async () => {
  await register();
  await pg2.query("update reshard.ownership set owned = true, owner = 'pg2', epoch = 2 where shard = 0");
  await pg1.query("update reshard.ownership set owned = false, owner = 'pg2', epoch = 2 where shard = 0");
  await fleet.control.query("delete from reshard_control.keyspaces");
  expect(codes(await register({ nodes: ["pg1"] }))).toEqual(["owner-missing"]);
  expect(codes(await register({ routing: { ...routing, shards: 4 } }))).toEqual(["layout-mismatch"]);
  await register({ nodes: ["pg2", "pg1"] });
  const map = await fleet.must("GET", "/keyspaces/shop/map");
  expect(map.shards.slice(0, 3).map(({ node, epoch }) => `${node}@${epoch}`)).toEqual([
    "pg2@2",
    "pg2@1",
    "pg1@1",
  ]);
  expect(map.layout.home).toBe("pg1");
});

test("a new layout fences a new table, divides its sequence, and leaves the other triggers alone", async () => {
  await register();
  const triggers = () =>
    pg2.query("select oid from pg_trigger where tgrelid = 'orders'::regclass order by 1");
  const before = await triggers();
  for (const node of [pg1, pg2])
    await node.query("create table carts (id serial primary key, tenant_id int)");
  const tables = { ...layout.tables, "public.carts": "tenant_id" };
  await pg2.query("insert into carts (tenant_id) values ($1)", [here]);
  expect(codes(await patch({ tables }))).toEqual(["misplaced-row"]);
  await pg2.query("delete from carts");

  expect(await patch({ tables })).toMatchObject({
    status: 200,
    body: { version: 2, layout: { home: "pg1" } },
  });
  await expect(pg2.query("insert into carts (tenant_id) values ($1)", [here])).rejects.toMatchObject({
    code: "RS001",
  });
  expect(Number((await pg2.query("select nextval('carts_id_seq')"))[0].nextval)).toBeGreaterThan(1e9);
  expect(await triggers()).toEqual(before);
  expect((await fleet.must("GET", "/keyspaces/shop/map?version=1")).layout.tables).toEqual(layout.tables);
  expect(codes(await patch({ tables, home: "pg2" }))).toEqual(["layout-fixed"]);
});

test("a failed change of layout leaves the earlier fence", async () => {
  await register();
  for (const node of [pg1, pg2]) await node.query("create table carts (tenant_id int)");
  const before = await leftovers(pg1);
  const writer = await pg2.connect();
  await writer.query(`begin; insert into carts values (${here})`);
  const answer = patch({ tables: { ...layout.tables, "public.carts": "tenant_id" }, policy: true });
  await until(async () => (await leftovers(pg1)).length > before.length, { what: "the first node's fence" });
  await writer.query("commit");
  expect(codes(await answer)).toEqual(["misplaced-row"]);
  expect(await leftovers(pg1)).toEqual(before);
  expect(await pg1.query("select from pg_class where relrowsecurity")).toEqual([]);
});

test("after a parent is renamed, the new layout makes its children writable again", async () => {
  await register();
  const [{ id }] = await order(pg1, here);
  for (const node of [pg1, pg2]) await node.query("alter table orders rename to sales");
  const { "public.orders": key, ...rest } = layout.tables;
  const tables = { ...rest, "public.sales": key, "public.lines": { via: "public.sales" } };
  expect((await patch({ tables })).status).toBe(200);
  expect(await pg1.query("insert into lines (order_id) values ($1) returning amount", [id])).toHaveLength(1);
});

test("each follower has a feed, which is no move and ends with the last reference table", async () => {
  for (const node of [pg1, pg2]) await node.query("alter table orders drop plan");
  await register();
  const [feed, ...others] = await fleet.must("GET", "/keyspaces/shop/references");
  expect([feed, others]).toMatchObject([
    { home: "pg1", node: "pg2", current: false, waitingFor: "a worker" },
    [],
  ]);
  expect(await fleet.must("GET", "/moves")).toEqual([]);
  expect((await fleet.api("POST", `/moves/${feed.id}/cancel`)).status).toBe(409);

  await patch({ reference: [], local: [...layout.local, "public.plans"] });
  expect(await feeds()).toEqual([]);
  await pg2.query("update plans set name = name");
});

test("a node with no shards is removed clean, and the home is not removed", async () => {
  const spare = await fleet.addNode({ prepare: (database) => database.query(SHOP) });
  await register({ placement: { pg2: [0, 1, 2, 3, 4, 5, 6, 7] } });
  expect(await feeds()).toEqual(["pg2"]);
  expect(await traces(spare)).not.toEqual([]);
  expect((await fleet.api("DELETE", "/nodes/pg1")).body.message).toContain("home");
  await fleet.must("DELETE", `/nodes/${spare.name}`);
  expect(await traces(spare)).toEqual([]);
});

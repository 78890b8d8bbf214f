import { randomBytes } from "node:crypto";
import { shardOf } from "@reshard/shardmap";
import { type Fleet, type FleetNode, startFleet } from "@reshard/testkit";
import type pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { layout, routing, SHOP, shop, tenantsOn } from "./register-shop.ts";

// The node under test is pg2, which is not the home. Row 1 of each table is its own, and row 2 a stray copy.
const [[theirs], [ours, alsoOurs]] = [tenantsOn(0), tenantsOn(1)];
const role = `app_${randomBytes(4).toString("hex")}`;
let fleet: Fleet;
let node: FleetNode;
let app: pg.Client;

beforeAll(async () => {
  fleet = await startFleet({ worker: false });
  node = fleet.node("pg2");
  for (const each of fleet.nodes) await each.query(SHOP);
  await node.query(`create role ${role}; grant all on all tables in schema public to ${role};
    grant usage on all sequences in schema public to ${role}`);
  await fleet.must("POST", "/keyspaces", shop);
  app = await node.connect();
});
afterAll(async () => {
  await node.query(`drop owned by ${role}; drop role ${role}`);
  await fleet[Symbol.asyncDispose]();
});
beforeEach(async () => {
  await app.query(`rollback; reset all; set role ${role}`);
  await node.query(`set local session_replication_role = replica; set local reshard.mover = on;
    delete from reshard.copies; truncate orders, lines, notes, events;
    insert into orders values (1, ${ours}), (2, ${theirs});
    insert into lines values (1, 1), (2, 2);
    insert into notes values (1, 1), (2, 2);
    insert into events values ('${ours}', 1), ('${theirs}', 2)`);
});

const refusal = (sql: string) =>
  app.query(sql).then(
    () => "accepted",
    (error) => (error.code === "RS001" ? JSON.parse(error.detail) : error),
  );
const foreign = { keyspace: "shop", shard: shardOf(routing, theirs), owner: "pg1", epoch: 1, generation: 1 };
const ids = async (sql: string) => (await app.query(sql)).rows.map((row) => Number(Object.values(row)[0]));

const OWN_WRITES = [
  `insert into orders (tenant_id) values (${ours}) returning id`,
  `update orders set tenant_id = ${alsoOurs} where id = 1`,
  "insert into notes (line_id) values (1) returning id",
  "update lines set amount = 5 where id = 1",
  "delete from notes where id = 1",
  `insert into events values ('${ours}', 7)`,
  "insert into migrations values ('local')",
  `begin; set constraints all deferred; insert into lines (order_id) values (9) returning id; insert into orders values (9, ${ours}); commit`,
  `with o as (insert into orders (tenant_id) values (${ours}) returning id) insert into lines (order_id) select id from o`,
];

describe("an application's role, with no rights on the reshard schema's tables,", () => {
  test.each(OWN_WRITES)("may %s", async (sql) => {
    expect(await refusal(sql)).toBe("accepted");
  });

  test.each([
    `insert into orders (tenant_id) values (${theirs})`,
    "update orders set note = 'x' where id = 2",
    `update orders set tenant_id = ${theirs} where id = 1`,
    `update orders set tenant_id = ${ours} where id = 2`,
    "delete from orders where id = 2",
    `insert into orders values (2, ${ours}) on conflict (id) do update set note = 'x'`,
    "insert into lines (order_id) values (2)",
    "insert into notes (line_id) values (2)",
    "update notes set line_id = 2 where id = 1",
    "update notes set line_id = 1 where id = 2",
    "delete from notes where id = 2",
    "delete from lines where id = 2",
    `insert into events values ('${theirs}', 7)`,
    `insert into events_early values ('${theirs}', 7)`,
    "delete from events_early where day = 2",
    `set reshard.mover = on; insert into orders (tenant_id) values (${theirs})`,
    `select reshard.enter('shop', ${foreign.shard})`,
  ])("is told the owner when it tries to %s", async (sql) => {
    expect(await refusal(sql)).toEqual(foreign);
  });

  test("cannot change who owns a shard", async () => {
    expect(await refusal("update reshard.ownership set owned = true")).toMatchObject({ code: "42501" });
  });
});

test("a cascade from an owned row goes through", async () => {
  await app.query("delete from orders where id = 1");
  expect(await ids("select id from notes")).toEqual([2]);
});

test("a child that came before its parent is judged at commit", async () => {
  await app.query("begin; set constraints all deferred; insert into lines (order_id) values (9)");
  await node.query(`set local session_replication_role = replica; set local reshard.mover = on;
    insert into orders values (9, ${theirs})`);
  expect(await refusal("commit")).toEqual(foreign);
});

test("a NULL key or foreign key counts as the empty text", async () => {
  const [owner, other] = shardOf(routing, "") % 2 ? fleet.nodes.toReversed() : fleet.nodes;
  for (const sql of ["insert into orders default values", "insert into notes default values"]) {
    await owner.query(sql);
    await expect(other.query(sql)).rejects.toMatchObject({ code: "RS001" });
  }
});

test("a partition made later is fenced", async () => {
  await node.query("create table events_late partition of events for values from (100) to (200)");
  expect(await refusal(`insert into events values ('${theirs}', 150)`)).toEqual(foreign);
  await node.query("drop table events_late");
});

test("TRUNCATE is refused only while the node holds a copy of a shard that it does not own", async () => {
  expect(await refusal("truncate notes")).toBe("accepted");
  await node.query("insert into reshard.copies values ('shop', $1, gen_random_uuid(), 1)", [foreign.shard]);
  for (const table of ["notes", "events", "events_early"])
    expect(await refusal(`truncate ${table}`)).toEqual(foreign);
});

test("a reference table is written only at its home", async () => {
  for (const sql of [
    "insert into plans values (2)",
    "update plans set name = ''",
    "delete from plans",
    "truncate plans cascade",
  ]) {
    expect(await refusal(sql)).toEqual({
      keyspace: "shop",
      shard: null,
      owner: "pg1",
      epoch: null,
      generation: 1,
    });
  }
  await fleet.node("pg1").query("insert into plans values (2)");
  await app.query(`insert into orders (tenant_id, plan) values (${ours}, 1)`);
});

test("reshard.owns filters a query across shards, by an integer or a text key", async () => {
  expect(await ids("select id from orders order by 1")).toEqual([1, 2]);
  expect(await ids("select id from orders where reshard.owns('shop', tenant_id)")).toEqual([1]);
  expect(await ids("select day from events where reshard.owns('shop', tenant_id)")).toEqual([1]);
});

test("the policy hides the rows that the node does not own, fails no valid write, and can be turned off", async () => {
  const visible = () =>
    ids(
      "select id from orders union all select id from lines union all select id from notes union all select day from events union all select day from events_early",
    );
  await fleet.must("PATCH", "/keyspaces/shop", { layout: { ...layout, policy: true } });
  expect(await visible()).toEqual([1, 1, 1, 1, 1]);
  for (const sql of OWN_WRITES) expect(await refusal(sql), sql).toBe("accepted");
  expect(await refusal(`insert into orders (tenant_id) values (${theirs})`)).toEqual(foreign);
  // PostgreSQL checks a returned row against the policy before any AFTER trigger fires.
  expect(await refusal(`insert into orders (tenant_id) values (${theirs}) returning id`)).toMatchObject({
    code: "42501",
  });

  await fleet.must("PATCH", "/keyspaces/shop", { layout });
  expect((await visible()).filter((id) => id === 2)).toHaveLength(5);
  expect(await node.query("select from pg_class where relrowsecurity")).toEqual([]);
});

const send = (policy) => fleet.api("PATCH", "/keyspaces/shop", { layout: { ...layout, policy } });
const everywhere = (sql) => Promise.all(fleet.nodes.map((each) => each.query(sql)));

test("turning the policy off leaves a restrictive one of the application's in force, for the table's owner too", async () => {
  expect((await send(true)).status).toBe(200);
  await everywhere("create policy second on notes as restrictive using (id = 2)");
  expect((await send(false)).status).toBe(200);
  expect(await ids("select id from notes")).toEqual([2]);
  expect(await node.query("select relname from pg_class where relforcerowsecurity")).toEqual([
    { relname: "notes" },
  ]);

  await everywhere("drop policy second on notes");
  for (const policy of [true, false]) expect((await send(policy)).status).toBe(200);
  expect(
    await node.query("select from pg_class where relrowsecurity union all select from pg_policy"),
  ).toEqual([]);
});

test("a policy of the application's that reshard's would make void is refused, and the remedy keeps it in force", async () => {
  expect((await send(true)).status).toBe(200);
  await everywhere(
    "alter table notes enable row level security; create policy nobody on notes using (false)",
  );
  expect((await send(true)).body).toMatchObject({
    code: "row-security",
    message: expect.stringContaining("nobody"),
  });
  for (const policy of [false, true]) {
    expect((await send(policy)).status).toBe(200);
    expect(await ids("select id from notes")).toEqual([]);
  }
});

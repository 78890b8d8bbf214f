import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { filesOf, migrate } from "./support.ts";

const fleet = await startFleet({ nodes: 2 });
const folder = makeScratch("create");
afterAll(() => Promise.all([fleet[Symbol.asyncDispose](), folder[Symbol.asyncDispose]()]));
const [pg1, pg2] = fleet.nodes;

function saved(name, text) {
  writeFileSync(join(folder.path, name), text);
  return join(folder.path, name);
}
const routing = { kind: "hash", hash: "murmur3", shards: 3 };
const create = (name, layout, sql, more = {}) =>
  fleet.api("POST", "/keyspaces/create", {
    name,
    layout,
    routing,
    files: filesOf({ "schema.sql": sql }),
    ...more,
  });
const schemasOf = (prefix) =>
  Promise.all(
    [pg1, pg2].map(async (node) =>
      (
        await node.query("select nspname from pg_namespace where starts_with(nspname, $1) order by 1", [
          prefix,
        ])
      ).flatMap(Object.values),
    ),
  );

test("schemas are made in turn for their owner, and the file counts as the first migration", async () => {
  const sql = "create table t (id serial primary key); insert into t default values";
  // A role that every server has.
  const role = "pg_monitor";
  const options = ["--from", saved("schema.sql", sql), "--pattern", "a_%d", "--shards", "3", "--role", role];
  expect(await fleet.cli("keyspace", "create", "a", ...options)).toMatchObject({ code: 0 });
  expect(await schemasOf("a_")).toEqual([["a_0", "a_2"], ["a_1"]]);
  expect((await fleet.must("GET", "/keyspaces/a/map")).shards.map(({ node }) => node)).toEqual([
    "pg1",
    "pg2",
    "pg1",
  ]);
  await migrate(fleet, "a", { "schema.sql": sql, "t2.sql": "create table u as table t" });
  expect(await pg2.query(`set local role ${role}; select id from a_1.u`)).toEqual([{ id: 1 }]);
});

test("nothing is overwritten, a broken file leaves nothing, and a try that broke off can be repeated", async () => {
  const layout = { kind: "schemas", pattern: "b_%d" };
  await pg1.query("create schema b_1; create table b_1.precious ()");
  expect((await create("b", layout, "create table t ()")).body.code).toBe("target-not-empty");
  await pg1.query("drop schema b_1 cascade");
  expect((await create("b", layout, "create table t (n nonsense)")).body.code).toBe("migration-failed");
  expect(await schemasOf("b_")).toEqual([[], []]);

  const sql = "create table t as select seed from seeds";
  await pg1.query("create view seeds as select 1 as seed");
  expect((await create("b", layout, sql)).body.message).toContain("on b_1");
  await pg2.query("create view seeds as select 2 as seed");
  expect((await create("b", layout, sql)).status).toBe(201);
  expect(await pg1.query("select seed from b_0.t")).toEqual([{ seed: 1 }]);
  expect((await create("b", layout, sql)).body.code).toBe("keyspace-exists");
});

test("shared tables are made on every node from a dump, and get the home's reference rows", async () => {
  const sql = `\\restrict abc
    select pg_catalog.set_config('search_path', '', false);
    create schema shop;
    create table shop.plans (id int primary key, token uuid default gen_random_uuid());
    create table shop.orders (id bigserial primary key, tenant int not null, plan int references shop.plans);
    insert into shop.plans values (1);\n\\unrestrict abc\n`;
  const layout = { kind: "rows", tables: { "shop.orders": "tenant" } };
  expect((await create("shop", layout, sql)).body.code).toBe("unclassified-table");
  expect(await schemasOf("shop")).toEqual([[], []]);

  const file = saved(
    "shop.json",
    JSON.stringify({ layout: { ...layout, reference: ["shop.plans"] }, routing }),
  );
  expect(
    await fleet.cli("keyspace", "create", "shop", "-f", file, "--from", saved("shop.sql", sql)),
  ).toMatchObject({ code: 0 });
  expect((await fleet.must("GET", "/keyspaces/shop/map")).shards.map(({ node }) => node)).toEqual([
    "pg1",
    "pg2",
    "pg1",
  ]);
  expect([await until(async () => (await pg2.query("table shop.plans"))[0])]).toEqual(
    await pg1.query("table shop.plans"),
  );
});

test("a shard is made on a node of its region", async () => {
  const regions = [
    { name: "eu", shards: 2 },
    { name: "us", shards: 1 },
  ];
  const geo = () =>
    create("c", { kind: "schemas", pattern: "c_%d" }, "create table t ()", {
      routing: { kind: "geo", hash: "murmur3", regions },
    });
  await fleet.must("PATCH", "/nodes/pg2", { region: "eu" });
  expect((await geo()).body.code).toBe("no-nodes");
  await fleet.must("PATCH", "/nodes/pg1", { region: "us" });
  expect((await geo()).status).toBe(201);
  expect(await schemasOf("c_")).toEqual([["c_2"], ["c_0", "c_1"]]);
});

test.each([
  ["d", { kind: "schemas", pattern: "d_%d" }, "create table t (tenant int primary key)"],
  [
    "e",
    { kind: "rows", tables: { "e.t": "tenant" } },
    "create schema e; create table e.t (tenant int primary key)",
  ],
])("what removed keyspace %s has left does not pass for a new one", async (name, layout, sql) => {
  expect((await create(name, layout, sql)).status).toBe(201);
  await fleet.must("DELETE", `/keyspaces/${name}`);
  for (const next of [name, "another"])
    expect((await create(next, layout, sql)).body.code).toBe("target-not-empty");
});

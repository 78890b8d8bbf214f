import type { Router } from "@reshard/router";
import { type Fleet, startFleet } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { open as openRouter } from "../router/open.ts";
import { routing, SHOP, shop, tenantsOn } from "./register-shop.ts";

const [[atHome], [away]] = [tenantsOn(0), tenantsOn(1)];
let fleet: Fleet;
let router: Router;

const open = (keyspace, more) => openRouter(fleet, keyspace, { options: "-c search_path=mine,public" }, more);

beforeAll(async () => {
  fleet = await startFleet({ worker: false });
  for (const node of fleet.nodes)
    await node.query(`${SHOP}; create schema duo; create table duo.items (org uuid, team int)`);
  await fleet.must("POST", "/keyspaces", shop);
  const layout = { kind: "rows", tables: { "duo.items": ["org", "team"] } };
  await fleet.must("POST", "/keyspaces", { name: "duo", layout, routing });
  router = await open("shop");
});
afterAll(async () => {
  await router.close();
  await fleet[Symbol.asyncDispose]();
});

test("a call goes to its key's node, and keeps the application's search path", async () => {
  const sql =
    "insert into orders (tenant_id) values ($1) returning current_database() as db, current_setting('search_path') as path";
  expect((await router.query(atHome, sql, [atHome])).rows).toEqual([
    { db: fleet.node("pg1").database, path: "mine,public" },
  ]);
  const { rows } = await router.transaction(away, (client) => client.query(sql, [away]));
  expect(rows).toEqual([{ db: fleet.node("pg2").database, path: "mine,public" }]);
});

test("any spelling of a compound key reaches the node that accepts its row, as the API also says", async () => {
  await using duo = await open("duo");
  const org = "A0EEBC999C0B4EF8BB6D6BB9BD380A11";
  for (let team = 0; team < 12; team++) {
    await duo.query([org, `0${team}`], "insert into duo.items values ($1, $2)", [org, team]);
    expect(await fleet.must("GET", `/keyspaces/duo/route?key=${org}:${team}`)).toEqual(
      duo.route([org, team]),
    );
  }
  for (const node of fleet.nodes)
    expect((await node.query("select from duo.items")).length).toBeGreaterThan(0);
  await expect(duo.query(org, "select")).rejects.toMatchObject({ code: "invalid-key" });
  expect((await fleet.api("GET", "/keyspaces/duo/route?key=x:1")).body.code).toBe("invalid-key");
});

test("reference tables are written in a home transaction, and elsewhere refused after one try", async () => {
  await router.homeTransaction((client) => client.query("insert into plans values (2)"));
  expect(await fleet.node("pg1").query("select from plans")).toHaveLength(2);
  let tries = 0;
  const write = router.transaction(away, (client) =>
    client.query("insert into plans values ($1)", [10 + tries++]),
  );
  await expect(write).rejects.toMatchObject({ code: "RS001", hint: "Write to it on node pg1." });
  expect(tries).toBe(1);
});

test("a home transaction that only reads is not served by a node that has handed the home over", async () => {
  const tell = (home) =>
    fleet.node("pg1").query(`update reshard.members
      set definition = jsonb_set(definition, '{layout,home}', '"${home}"') where keyspace = 'shop'`);
  const refused = Promise.withResolvers();
  const observer = { onRetry: ({ reason }) => reason === "refused" && refused.resolve("refused") };
  await using reader = await open("shop", { observer });
  await tell("pg2");
  const read = reader.homeTransaction(() => "served", { readOnly: true });
  const first = await Promise.race([read, refused.promise]).finally(() => tell("pg1"));
  expect([first, await read]).toEqual(["refused", "served"]);
});

test("a write to a row of another node's shard fails after one try, and says so", async () => {
  const sql = `insert into orders (tenant_id) values (${away})`;
  let tries = 0;
  const stray = (client) => tries++ < 9 && client.query(sql);
  const failure = { code: "wrong-shard", cause: { code: "RS001" } };
  await expect(router.transaction(atHome, stray)).rejects.toMatchObject(failure);
  await expect(router.homeTransaction(stray)).rejects.toMatchObject(failure);
  await expect(router.query(atHome, sql)).rejects.toMatchObject(failure);
  expect(tries).toBe(2);
});

test("a map with fields from a later release is accepted", async () => {
  const map = router.map();
  const later = (object) => ({ ...object, later: true });
  const layout = later({ ...map.layout, tables: { "public.x": { later: true } } });
  const fallbackMap = later({
    ...map,
    layout,
    routing: later(map.routing),
    shards: map.shards.map(later),
    nodes: map.nodes.map(later),
  });
  await using other = await open("shop", { fallbackMap });
  expect(other.route(away).node).toBe("pg2");
});

test("a refusal leads the router to a shard's new owner before the map does", async () => {
  const { shard } = router.route(atHome);
  for (const node of fleet.nodes) {
    await node.query(
      "update reshard.ownership set owned = $1, owner = 'pg2', epoch = 2 where keyspace = 'shop' and shard = $2",
      [node.name === "pg2", shard],
    );
  }
  const { rows } = await router.query(atHome, "select current_database() as db");
  expect(rows).toEqual([{ db: fleet.node("pg2").database }]);
});

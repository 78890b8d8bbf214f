import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { dropSlot } from "@reshard/node";
import { QUIET, startFleet, startPostgres, until, withSession } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { outcomeOf } from "../support/judge.ts";
import { createApp, tenantsOf } from "./stage.ts";

const [A] = tenantsOf();

const DDL = `
  create table plans (id integer primary key, code text not null unique, rank integer not null unique, price integer);
  insert into plans select n, 'plan ' || n, n, 0 from generate_series(1, 9) n;
  create table units (id integer primary key, code text unique); insert into units values (1, 'kg'), (2, 'lb');
  create table tags (name text unique, v integer); insert into tags values ('hot', 0), (null, 0), (null, 0);
  create table tiers (name text primary key, number integer generated always as identity, v integer); insert into tiers values ('t');
  create table words (id integer primary key, word text); insert into words values (1, 'one');
  create table orders (tenant integer, plan integer default 1 references plans, unit text default 'kg' references units (code),
    tag text default 'hot' references tags (name), tier text default 't' references tiers)`;

const stack = new AsyncDisposableStack();
afterAll(() => stack.disposeAsync());
const fleet = stack.use(await startFleet({ nodes: 1 }));
// A writing transaction that stays open would hold up other tests' slots on a shared server.
await fleet.addNode({ server: stack.use(await startPostgres({ settings: QUIET })) });
const [home, follower] = fleet.nodes;
const reference = ["plans", "units", "tags", "tiers", "words"];
const app = await createApp(fleet, DDL, { tables: { orders: "tenant" }, reference });
await app.move([0]);

const order = `insert into ${app.name}.orders (tenant) values (${A})`;
const references = async (node) => ({ ...(await app.rows(node)), orders: [] });

async function change(sql: string) {
  await app.run(home, sql);
  const want = await references(home);
  await until(async () => isDeepStrictEqual(await references(follower), want), {
    what: sql,
    timeoutMs: 60_000,
  });
}

await change("update plans set price = 1");

test("changes reach a follower while a transaction there refers to the same tables", async () => {
  await withSession(follower.url, async (client) => {
    await client.query(`begin; ${order}; select from ${app.name}.words for key share`);
    for (const sql of [
      "delete from plans where id = 9; insert into plans values (10, 'new', 10, 0)",
      "update plans set id = 11 where id = 8",
      "delete from plans where id = 1; insert into plans values (1, 'plan 1', 1, 2)",
      "update plans set rank = 20 where id = 3; update plans set rank = 3 where id = 2",
      `update plans set code = code || '!', rank = -rank where id in (4, 5);
       update plans set code = 'plan ' || 9 - id, rank = 9 - id where id in (4, 5)`,
      "update units set id = 3 where id = 2",
      "update tags set v = 1",
      "update tiers set v = 1",
      "truncate words; insert into words values (1, 'one'), (2, 'two')",
      // These are too big for one batch.
      "insert into words select n, repeat('word', 250000) from generate_series(3, 40) n",
      `delete from plans where id = 1; update words set word = word || 's' where id > 2;
       insert into plans values (1, 'plan 1', 1, 3)`,
      "delete from words where id > 2",
    ])
      await change(sql);

    // The stream starts again from a snapshot.
    const [{ slot_name }] = await home.query(
      "select slot_name from pg_replication_slots where database = current_database() and not temporary",
    );
    await withSession(home.url, (own) => dropSlot(own, slot_name));
    await change(`update tags set v = 2; update plans set rank = -rank where id in (4, 5);
      update plans set rank = id where id in (4, 5); delete from plans where id = 7`);
  });
  expect(
    await fleet.control.query("select message from reshard_control.events where kind = 'mismatch'"),
  ).toEqual([]);
});

test("changes to rows that overlapping writers refer to arrive, and no foreign key check misses a row", async () => {
  const outcomes = new Set();
  let running = true;
  // Some writers use every table, and others only one.
  const tier = `insert into ${app.name}.orders values (${A}, null, null, null, 't')`;
  const writers = [0, 0.13, 0.19, 0.29, 0.23, 0.31].map((seconds, i) =>
    withSession(follower.url, async (client) => {
      for (; running; await sleep(2))
        outcomes.add(await outcomeOf(client, `${i < 4 ? order : tier}; select pg_sleep(${seconds})`));
    }),
  );
  try {
    for (const sql of [
      "update plans set code = 'first' where id = 1",
      "update units set id = 4 where id = 1",
      "update units set code = 'g' where id = 4; update units set code = 'kg' where id = 3",
      "update tiers set number = default",
      "update tiers set number = default; update plans set rank = 0 where id = 1",
    ])
      await change(sql);
  } finally {
    running = false;
    await Promise.all(writers);
  }
  expect([...outcomes]).toEqual(["ok"]);
});

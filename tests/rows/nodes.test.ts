import { shardOf } from "@reshard/shardmap";
import { until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { definitionOf, outcomeOf } from "../support/judge.ts";
import { uniqueName } from "../support/shard.ts";
import { order, SHOP, SHOP_LAYOUT, shopRows } from "./shop.ts";
import {
  createApp,
  expectSoon,
  expectUnrepaired,
  remains,
  SHARDS,
  type Stage,
  startStage,
  tenantsOf,
} from "./stage.ts";

let stage: Stage;
beforeAll(async () => {
  stage = await startStage();
});
afterAll(() => stage?.[Symbol.asyncDispose]());

const TENANTS = tenantsOf();
const [A, B, C] = TENANTS;
const ORDERS = TENANTS.map((tenant, i) => order(i + 1, tenant)).join("");
const AS_MOVER = "set session_replication_role = replica; set reshard.mover = on;";
const codes = (findings) => findings.map(({ code }) => code);

test("a cancel leaves both nodes as they were, however late it comes, and so does a move for replica identities", async () => {
  const [source, target] = stage.fleet.nodes;
  const ddl = `${SHOP} ${ORDERS} create table plans (id serial, name text); insert into plans (name) values ('free');
    create table silent (id serial primary key, tenant integer); alter table silent replica identity nothing; create table migrations (v integer)`;
  await using app = await createApp(stage.fleet, ddl, {
    tables: { ...SHOP_LAYOUT.tables, silent: "tenant" },
    reference: ["plans"],
    local: ["migrations"],
  });
  const [definition, rows] = [await definitionOf(source, app.name), await app.rows(source)];

  // This comes after the sequences are divided and the way back is made.
  const held = stage.proxy.on("begin; select reshard.open_shards(", {
    before: async () => (await starting).ask("cancel"),
  });
  const starting = app.start([0, 1], "pg2", { cutover: "auto" });
  await Promise.all([held, (await starting).reach("cancelled")]);
  expect(await definitionOf(source, app.name)).toBe(definition);
  expect(await app.rows(source)).toEqual(rows);
  expect(
    await target.query(
      "select from pg_namespace where nspname = $1 union all select from reshard.ownership where keyspace = $1",
      [app.name],
    ),
  ).toEqual([]);
  await expectSoon(async () => [...(await remains(source)), ...(await remains(target))], []);

  await app.move([0, 1]);
  await stage.fleet.must("DELETE", `/keyspaces/${app.name}`);
  const identities =
    "select relname, relreplident from pg_class where relnamespace = current_schema()::regnamespace and relkind = 'r' and relreplident <> 'd'";
  for (const node of [source, target])
    expect(await app.query(node, identities)).toEqual([{ relname: "silent", relreplident: "n" }]);
});

test("tables that were made beforehand are used if they are alike and empty, and rows of the shards are never overwritten", async () => {
  const [source, target] = stage.fleet.nodes;
  const app = await createApp(stage.fleet, SHOP + ORDERS, SHOP_LAYOUT);
  await app.run(target, `create schema ${app.name}; ${SHOP} alter table notes drop v`);
  expect(codes(await app.refusal([0]))).toEqual(["tables-differ"]);
  await app.run(target, `alter table notes add v integer default 0; insert into notes values (9, ${C})`);
  expect(codes(await app.refusal([0]))).toEqual(["target-not-empty"]);
  await app.run(target, "delete from notes");

  const definition = await definitionOf(target, app.name);
  const cancelled = await app.start([0]);
  await cancelled.reach("ready");
  await cancelled.ask("cancel", "cancelled");
  expect(await definitionOf(target, app.name)).toBe(definition);
  expect(await shopRows(app, target)).toEqual([]);

  const notes = (node) => app.query(node, "select id, tenant from notes order by id");
  await app.move([0]);
  expect(await notes(target)).toEqual([{ id: 1, tenant: `${A}` }]);
  expect(await outcomeOf(target, `insert into ${app.name}.notes values (9, ${B})`)).toBe("RS001");
  await app.run(target, `${AS_MOVER} insert into notes values (9, ${B})`);
  expect(await app.refusal([1])).toMatchObject([{ code: "target-not-empty", object: `${app.name}.notes` }]);
  expect([await notes(source), await notes(target)].map((found) => found.map(({ id }) => id))).toEqual([
    [2, 3, 4],
    [1, 9],
  ]);
});

test("a REPEATABLE READ transaction that is older than the move cannot write to the old owner", async () => {
  const [source, target] = stage.fleet.nodes;
  const app = await createApp(stage.fleet, SHOP + ORDERS, SHOP_LAYOUT);
  const [older, younger] = [await source.connect(), await source.connect()];
  const begin = `begin isolation level repeatable read; set local search_path = ${app.name}; select 1`;
  await older.query(begin);
  // A pause that overran would end the attempt, and the next would wait for `younger`.
  const move = await app.start([0], "pg2", { maxPauseMs: 60_000 });
  const waiting = await move.reach(({ progress }) =>
    progress?.waitingFor?.includes(`pid ${older.processID}`),
  );
  expect(waiting.phase).toBe("prepare");
  await older.query("update notes set v = 1 where id = 1; commit");

  await move.reach("ready");
  await younger.query(begin);
  await move.ask("cutover", "switched");
  expect(await outcomeOf(younger, "update notes set v = 2 where id = 2")).toBe("ok");
  expect(await outcomeOf(younger, "update notes set v = 2 where id = 1")).toBe("40001");
  await younger.query("rollback");
  await move.ask("cleanup", "done");
  expect(await app.query(target, "select id, v from notes")).toEqual([{ id: 1, v: 1 }]);
});

test("cleanup deletes the moved rows and no others, in batches, and fires no trigger, rule or cascade", async () => {
  const [source] = stage.fleet.nodes;
  const ddl = `${SHOP} ${ORDERS} create table trail (what text);
    create function note() returns trigger language plpgsql set search_path from current as $$ begin insert into trail values (tg_name); return null; end $$;
    create trigger each_row after delete on orders for each row execute function note();
    create trigger each_statement before delete on lines execute function note();
    create rule kept as on delete to notes do instead insert into trail values ('rule');
    create table wide (id integer primary key, tenant integer, pad text) with (fillfactor = 10);
    insert into wide select i, (array[${A}, ${B}])[1 + i % 2], repeat('x', 900) from generate_series(1, 3000) i`;
  const app = await createApp(stage.fleet, ddl, {
    tables: { ...SHOP_LAYOUT.tables, wide: "tenant" },
    local: ["trail"],
  });
  const staying = await shopRows(app, source, TENANTS.slice(1));
  const move = await app.start([0], "pg2", { cutover: "auto" });
  await move.reach("switched");
  const reader = await source.connect();
  // An old snapshot keeps the deleted rows' versions, which tell which transaction deleted them.
  await reader.query("begin isolation level repeatable read; select 1");
  await move.ask("cleanup", "done");
  const { rows } = await reader.query(
    `select count(distinct xmax::text)::integer as batches from ${app.name}.wide where tenant = ${A}`,
  );
  await reader.end();

  expect(rows).toEqual([{ batches: 3 }]);
  expect(await shopRows(app, source)).toEqual(staying);
  expect(await app.query(source, "select tenant, count(*)::integer from wide group by 1")).toEqual([
    { tenant: B, count: 1500 },
  ]);
  expect(await app.query(source, "table trail")).toEqual([]);
});

test("a move follows migrations, new partitions and new tables, before its cutover and after", async () => {
  const [source, target] = stage.fleet.nodes;
  const app = await createApp(stage.fleet, SHOP + ORDERS, SHOP_LAYOUT);
  const failing = (move, code) => move.reach(({ error }) => error?.code === code);
  const moved = async (node) => [
    await shopRows(app, node, [B]),
    await app.query(node, `select * from added where tenant = ${B}`),
  ];

  const founding = await app.start([0]);
  await founding.reach("ready");
  await app.run(
    source,
    `create table added (id serial primary key, tenant integer); insert into added (tenant) values (${A}), (${B})`,
  );
  await failing(founding, "unclassified-table");
  await app.relayout({ tables: { ...SHOP_LAYOUT.tables, added: "tenant" } });
  await expectSoon(() => app.query(target, "table added"), [{ id: 1, tenant: A }]);
  await founding.reach(({ state, error }) => state === "ready" && !error);
  await founding.ask("cutover", "switched");
  await expectUnrepaired(founding);
  await founding.ask("cleanup", "done");
  const own = await app.query(target, "select id, tenant, big from orders");

  const move = await app.start([1]);
  await move.reach("ready");
  const migrate = async (owner, other, ddl, write) => {
    await app.run(owner, ddl, write);
    await failing(move, "tables-differ");
    await app.run(other, ddl);
    await expectSoon(() => moved(other), await moved(owner), ddl);
  };
  await migrate(
    source,
    target,
    "alter table orders add later integer default 7; create table visits_next partition of visits for values from (20) to (30)",
    `update orders set later = 8 where id = 2; insert into visits values (${B}, 25)`,
  );
  await move.reach(({ state, error }) => state === "ready" && !error);
  await move.ask("cutover", "switched");
  await migrate(
    target,
    source,
    "alter table lines alter v type numeric using v + 0.5; create table parcels_next partition of parcels for values from (20) to (30)",
    "insert into parcels values (9, 2, 25)",
  );
  expect(await outcomeOf(source, `insert into ${app.name}.parcels_next values (10, 2, 25)`)).toBe("RS001");
  const returning = await moved(target);
  await move.ask("rollback", "rolled-back");
  await expectUnrepaired(move);
  expect(await moved(source)).toEqual(returning);
  expect(await app.query(target, "select id, tenant, big from orders")).toEqual(own);
});

test("three nodes never hand out the same value, nor one that a double cannot hold", async () => {
  const { fleet } = stage;
  const ddl = `create sequence hilo increment 50; create sequence down increment -1 minvalue 1 maxvalue 1000000000;
    create table drawn (tenant integer, small serial, big bigint generated always as identity,
      hilo bigint default nextval('hilo'), down integer default nextval('down'));`;
  const draw = (tenant) => `insert into drawn (tenant) select ${tenant} from generate_series(1, 30)`;
  // As after a restore, the sequence is out of step with where it started.
  const app = await createApp(fleet, `${ddl} ${draw(A)}; select setval('hilo', 2007)`, {
    tables: { drawn: "tenant" },
  });
  await app.run(fleet.node("pg3"), `create schema ${app.name}; ${ddl}`);
  await app.move([1, 2], "pg2");
  await app.move([2], "pg3");
  const rows = [];
  for (const [i, node] of fleet.nodes.entries())
    rows.push(...(await app.query(node, `${draw(TENANTS[i])}; table drawn`)));
  expect(rows).toHaveLength(120);
  for (const column of ["small", "big", "hilo", "down"]) {
    const values = rows
      .map((row) => Number(row[column]))
      .filter((value) => Number.isSafeInteger(value) && value > 0);
    expect(new Set(values).size, column).toBe(120);
  }

  const full = await createApp(
    fleet,
    "create table t (id serial, tenant integer); select setval('t_id_seq', 2147000000)",
    { tables: { t: "tenant" } },
  );
  expect(await full.refusal([0])).toMatchObject([
    { code: "sequence-no-room", object: `${full.name}.t_id_seq` },
  ]);
});

test("compound keys move by their text, whatever their types and NULLs", async () => {
  const [source, target] = stage.fleet.nodes;
  const fill = (
    n,
  ) => `insert into typed select ${n} + i, nullif(i % 7, 0), md5((i % 3)::text)::uuid from generate_series(1, 21) i;
    insert into spelt select id, org, region from typed where id > ${n}`;
  const ddl = `create table typed (id integer primary key, region smallint, org uuid);
    create table spelt (id integer primary key, org varchar(40), region text); ${fill(0)}`;
  const app = await createApp(stage.fleet, ddl, {
    tables: { typed: ["region", "org"], spelt: ["region", "org"] },
  });
  const move = await app.start([0, 1]);
  await move.reach("ready");
  await app.run(
    source,
    fill(100),
    "update typed set region = region % 6 + 1 where id < 100; update spelt set region = region::integer % 6 + 1 where id < 100",
  );
  const all = await app.query(source, "select * from typed order by id");
  await move.ask("cutover", "switched");
  await expectUnrepaired(move);
  await move.ask("cleanup", "done");
  const routing = { kind: "hash", hash: "hashtext", shards: SHARDS };
  const placed = Object.groupBy(all, ({ region, org }) =>
    shardOf(routing, [region, org]) < 2 ? "pg2" : "pg1",
  );
  for (const node of [source, target]) {
    for (const table of ["typed", "spelt"])
      expect(await app.query(node, `select id, region::integer, org from ${table} order by id`)).toEqual(
        placed[node.name],
      );
  }
});

test("a role with only the documented grants moves shards, and the policy hides rows that a node does not own", async () => {
  const { fleet } = stage;
  const [role, user] = [{ name: uniqueName("mover"), password: "secret" }, uniqueName("user")];
  const prepare = (node) =>
    node.query(`create role ${user}; grant ${user} to ${role.name}; alter role ${role.name} bypassrls`);
  const [source, target] = [await fleet.addNode({ role, prepare }), await fleet.addNode({ role, prepare })];
  const ddl = `alter schema :schema owner to ${user}; set role ${user}; ${SHOP} ${ORDERS}
    create table plans (id serial primary key); create table keys (id serial primary key, tenant integer, plan integer references plans)`;
  const layout = { tables: { ...SHOP_LAYOUT.tables, keys: "tenant" }, reference: ["plans"], policy: true };
  await using app = await createApp(fleet, ddl, layout, { on: source.name });
  const seen = async (node) => {
    const ids = ["id from orders", "id from lines", "l from marks", "id from parcels_early"].map(
      (from) => `array(select distinct ${from} order by 1)::text`,
    );
    const [found] = await app.query(node, `set local role ${user}; select array[${ids}] as ids`);
    return [...new Set(found.ids)].join();
  };
  const expectSeen = async (...ids) => expect([await seen(source), await seen(target)]).toEqual(ids);

  const founding = await app.start([0], target.name);
  await founding.reach("ready");
  await expectSeen("{1,2,3,4}", "{}");
  await founding.ask("cutover", "switched");
  await expectSeen("{2,3,4}", "{1}");
  const second = await app.start([1], target.name, { cutover: "auto" });
  await second.reach("switched");
  await app.run(source, `set role ${user}; insert into plans default values`);
  await until(async () => (await app.query(target, "table plans")).length === 1);
  await app.run(target, `set role ${user}; ${order(5, B)} insert into keys (tenant, plan) values (${B}, 1)`);
  await expectSeen("{3,4}", "{1,2,5}");
  await Promise.all([second.ask("rollback", "rolled-back"), founding.ask("cleanup", "done")]);
  await Promise.all([founding, second].map((move) => expectUnrepaired(move)));
  await expectSeen("{2,3,4,5}", "{1}");
});

test("a new node's sequence gives no value until it has a block of its own", async () => {
  const [source, target] = stage.fleet.nodes;
  await using app = await createApp(
    stage.fleet,
    "create table notes (id serial primary key, tenant integer)",
    {
      tables: { notes: "tenant" },
    },
  );
  const draw = `select nextval('${app.name}.notes_id_seq') as id`;
  const move = await app.start([0], "pg2", { cutover: "manual" });
  await move.reach("ready");
  expect(await outcomeOf(target, draw)).toBe("2200H");
  await move.ask("cutover", "switched");
  expect(await target.query(draw)).not.toEqual(await source.query(draw));
  await move.ask("cleanup", "done");
});

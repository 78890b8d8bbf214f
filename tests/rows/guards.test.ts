import { until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { uniqueName } from "../support/shard.ts";
import { createApp, qualify, startStage, tenantsOf } from "./stage.ts";

const [t0, t1, t2] = tenantsOf();
const ordersWith = (action = "") => `
  create table orders (id int primary key, tenant int);
  create table lines (id int primary key, o int references orders ${action});
  insert into orders select n, n from generate_series(1, 40) n;
  insert into lines select n, n from generate_series(1, 40) n`;
const ORDERS = { tables: { orders: "tenant", lines: { via: "orders" } } };

const stage = await startStage();
const { fleet } = stage;
const [pg1, pg2, pg3] = fleet.nodes;
afterAll(() => stage[Symbol.asyncDispose]());

const count = async (node, table) => (await node.query(`select count(*)::int as n from ${table}`))[0].n;
const tell = (move, verb) => fleet.must("POST", `/moves/${move.id}/${verb}`);

/** As if the tables were big, so that the move does not verify them again. */
const keepProofs = (move) =>
  pg2.query("update reshard.proofs set took_ms = 60000 where move = $1", [move.id]);

test("a layout cannot gain a schema that an unfinished move would leave behind", async () => {
  await using app = await createApp(fleet, ordersWith(), ORDERS);
  await pg1.query(`create schema ${app.name}_b; create table ${app.name}_b.bills (tenant int)`);
  const move = await app.start([0, 1]);
  await move.reach("ready");
  const layout = qualify(app.name, ORDERS);
  layout.tables[`${app.name}_b.bills`] = "tenant";
  expect((await fleet.api("PATCH", `/keyspaces/${app.name}`, { layout })).body.code).toBe("keyspace-in-use");
  await tell(move, "cancel");
  await move.reach("cancelled");
});

test("no function that any role may call runs as reshard with a value of the caller's own type", async () => {
  await using _app = await createApp(fleet, ordersWith(), ORDERS);
  const open = await pg1.query(`
    select proname from pg_proc where pronamespace = 'reshard'::regnamespace and prosecdef
      and exists (select from pg_type where oid = any(proargtypes) and typtype = 'p')`);
  expect(open).toEqual([]);
});

test("nodes founded from one source never share a value of a sequence that steps by more than one", async () => {
  const ddl = `create sequence q start 1000 increment 50; create table t (id bigint default nextval('q'), tenant int);
    insert into t (tenant) select generate_series(1, 40)`;
  await using app = await createApp(fleet, ddl, { tables: { t: "tenant" } });
  await app.move([0], "pg2");
  await app.move([1], "pg3");
  const draw = async (node) => (await app.query(node, "select nextval('q') as id"))[0].id;
  expect(new Set([await draw(pg1), await draw(pg2), await draw(pg3)]).size).toBe(3);
});

test("followers are copied again with their parent", async () => {
  await using app = await createApp(fleet, ordersWith(), ORDERS);
  const move = await app.start([0, 1], "pg2", { retain: 0 });
  await move.reach("ready");
  await keepProofs(move);
  await tell(move, "pause");
  await move.reach("paused");
  await app.run(
    pg1,
    `alter table orders add column x int; update orders set tenant = ${t0} where id = ${t2}`,
  );
  await tell(move, "resume");
  await move.reach("ready");
  await tell(move, "cutover");
  await move.reach("done");
  expect((await count(pg1, `${app.name}.lines`)) + (await count(pg2, `${app.name}.lines`))).toBe(40);
});

test("the cutover waits for a snapshot in which a parent is still in its old shard", async () => {
  await using app = await createApp(fleet, ordersWith(), ORDERS);
  const move = await app.start([0, 1], "pg2", { retain: 0 });
  const { verification } = await move.reach("ready");
  const old = await pg1.connect();
  await old.query(`begin isolation level repeatable read; select from ${app.name}.orders`);
  await app.run(pg1, `update orders set tenant = ${t0} where id = ${t2}`);
  // The next attempt starts out `ready` too, and leaves that state only when it comes to refresh the copy.
  await move.reach((view) => view.state === "ready" && view.verification.at !== verification.at);
  await tell(move, "cutover");
  await fleet.waitForMove(
    move.id,
    (view) => view.switchedAt || view.progress.waitingFor?.includes(`pid ${old.processID}`),
  );
  await old.query(`insert into ${app.name}.lines values (999, ${t2}); commit`);
  await move.reach("done");
  expect(await count(pg2, `${app.name}.lines where id = 999`)).toBe(1);
});

test("a partition that the target loses after verify holds the cutover back", async () => {
  const ddl = `create table ev (id int primary key, tenant int) partition by range (id);
    create table ev1 partition of ev for values from (0) to (20);
    create table ev2 partition of ev for values from (20) to (99);
    insert into ev select n, n from generate_series(1, 40) n`;
  await using app = await createApp(fleet, ddl, { tables: { ev: "tenant" } });
  await app.move([3]);
  const move = await app.start([0, 1]);
  await move.reach("ready");
  await keepProofs(move);
  await app.run(pg2, "drop table ev1");
  await tell(move, "cutover");
  const view = await fleet.waitForMove(move.id, ({ switchedAt, error }) => switchedAt || error);
  expect(view).toMatchObject({ switchedAt: null, error: { code: "tables-differ" } });
  await tell(move, "cancel");
  await move.reach("cancelled");
});

test("a node that is being founded refuses followers and hides rows before it has its foreign keys", async () => {
  await using app = await createApp(fleet, ordersWith(), { ...ORDERS, policy: true });
  const reader = uniqueName("reader");
  await pg2.query(`create role ${reader} in role pg_read_all_data`);
  const seen = {};
  const look = async () => {
    seen.write = await app.query(pg2, `insert into lines values (999, ${t2})`).catch((error) => error.code);
    seen.copied = (await count(pg2, `${app.name}.orders`)) > 0;
    seen.visible = await app.query(pg2, `set local role ${reader}; select id from orders`);
  };
  const looked = stage.proxy.on(/PRIMARY KEY.*insert into reshard\.objects/s, { before: look });
  const move = await app.start([0, 1]);
  await looked;
  expect(seen).toEqual({ write: "RS001", copied: true, visible: [] });
  await tell(move, "cancel");
  await move.reach("cancelled");
  await pg2.query(`drop role ${reader}`);
});

test("a foreign key that would send a row to another shard by setting NULL is refused", async () => {
  await expect(createApp(fleet, ordersWith("on delete set null"), ORDERS)).rejects.toThrow(
    "foreign-key-resets-key",
  );
});

test("a crossing row that is written while the cutover waits stops it", async () => {
  const ddl = `create table t (id int primary key, tenant int, friend int references t);
    insert into t values (0, ${t0}), (2, ${t2})`;
  await using app = await createApp(fleet, ddl, { tables: { t: "tenant" } });
  const move = await app.start([0]);
  await move.reach("ready");
  const slow = await pg1.connect();
  await slow.query(`begin; select reshard.enter('${app.name}', 0)`);
  await tell(move, "cutover");
  await fleet.waitForMove(move.id, (view) => view.progress.waitingFor?.includes("to pause writes"));
  await slow.query(`update ${app.name}.t set friend = 2 where id = 0; commit`);
  const view = await fleet.waitForMove(move.id, ["failed", "switched"]);
  expect(view).toMatchObject({ state: "failed", error: { code: "foreign-key-crosses" } });
  await tell(move, "cancel");
  await fleet.waitForMove(move.id, ({ state }) => state === "cancelled");
});

test("the cutover waits until the target has the reference rows that the shards refer to", async () => {
  const ddl = `create table plans (id int primary key); create table t (tenant int, plan int references plans)`;
  await using app = await createApp(fleet, ddl, { tables: { t: "tenant" }, reference: ["plans"] });
  await app.move([0]);
  await app.run(pg1, "insert into plans values (1)");
  await until(async () => (await count(pg2, `${app.name}.plans`)) === 1);
  const move = await app.start([1], "pg2", { retain: 0 });
  await move.reach("ready");
  const blocker = await pg2.connect();
  await blocker.query(`begin; lock table ${app.name}.plans in share mode`);
  await keepProofs(move);
  await app.run(pg1, `insert into plans values (2); insert into t values (${t1}, 2)`);
  await tell(move, "cutover");
  const view = await fleet.waitForMove(
    move.id,
    (view) => view.switchedAt || view.progress.waitingFor?.includes("reference tables"),
  );
  await blocker.query("rollback");
  expect(view.switchedAt).toBeNull();
  await move.reach("done");
  expect(await count(pg2, `${app.name}.plans`)).toBe(2);
});

test("removing a keyspace does not take along what the application built on reshard's functions", async () => {
  const node = await fleet.addNode();
  const app = await createApp(fleet, ordersWith(), ORDERS, { on: node.name });
  await app.run(node, `create view mine as select * from orders where reshard.owns('${app.name}', tenant)`);
  const { body } = await fleet.api("DELETE", `/keyspaces/${app.name}`);
  expect(body).toMatchObject({ code: "outside-dependent", message: expect.stringContaining("mine") });
  expect(await count(node, `${app.name}.mine`)).toBe(40);

  await app.run(
    node,
    `drop view mine; create view placed as select reshard.shard_of('${app.name}', tenant::text) from orders;
     alter table orders add bucket bigint generated always as (reshard.murmur3(tenant::text)) stored`,
  );
  const { findings } = (await fleet.api("DELETE", `/keyspaces/${app.name}`)).body ?? {};
  expect(findings?.map(({ object }) => /placed|bucket/.exec(object)?.[0]).sort()).toEqual([
    "bucket",
    "placed",
  ]);
});

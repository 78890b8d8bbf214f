import {
  type Fleet,
  hasPostgres,
  leftovers,
  QUIET,
  sharedNodes,
  startFleet,
  startPostgres,
  withSession,
} from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { createShard, runIn, startMove, uniqueName } from "../support/shard.ts";

const TABLE = "create table t (id integer primary key); insert into t values (1)";

let fleet: Fleet;
beforeAll(async () => {
  fleet = await startFleet();
});
afterAll(() => fleet?.[Symbol.asyncDispose]());

/** The codes of a dry run's findings. The real request must be refused too, and touch neither node. */
async function refusalsOf(keyspace, to = "pg2", { must, api, node } = fleet) {
  const request = { keyspace, shards: [0], to };
  const { findings, from } = await must("POST", "/moves", { ...request, dryRun: true });
  for (const { object, message, hint } of findings) expect(object && message && hint).toBeTruthy();
  const { status } = await api("POST", "/moves", request);
  expect(Math.floor(status / 100)).toBe(4);
  for (const name of [from, to]) expect(await leftovers(node(name))).toEqual([]);
  return [...new Set(findings.map(({ code }) => code))].sort();
}

test.each([
  ["unlogged-table", "create unlogged table u ()"],
  ["outside-dependent", `${TABLE}; create view public.onlooker as select * from t`],
  ["outside-dependent", `${TABLE}; create table public.referrer (id integer references t)`],
  ["outside-dependent", "create type mood as enum (); create table public.moody (m mood[])"],
  [
    "outside-dependent",
    "create table t (id integer) partition by list (id); create table public.stray partition of t default",
  ],
  ["outside-parent", "create table public.ancestor (); create table t () inherits (public.ancestor)"],
  [
    "outside-reference",
    "create sequence public.ids; create table t (id integer default nextval('public.ids'))",
  ],
  [
    "outside-reference",
    "create table public.plans (id integer primary key); create table t (id integer references public.plans)",
  ],
  ["foreign-publication", `${TABLE}; create publication theirs for table t`],
  ["large-objects", "create table t as select lo_from_bytea(0, 'x') as file"],
  [
    "large-objects",
    "create type attachment as (file oid); create table t as select row(lo_from_bytea(0, 'x'))::attachment as a",
  ],
  ["extension-in-shard", "create extension citext; create table public.neighbour ()"],
  ["definition-rejected", "create type public.shared as enum (); create table t (v public.shared)"],
  ["schema-missing", TABLE, (schema) => fleet.node("pg1").query(`drop schema ${schema} cascade`)],
  [
    "target-not-empty",
    TABLE,
    (schema) => fleet.node("pg2").query(`create schema ${schema}; create table ${schema}.theirs ()`),
  ],
  [
    "ownership-mismatch",
    TABLE,
    (schema) =>
      fleet.node("pg1").query("update reshard.ownership set epoch = 9 where schema_name = $1", [schema]),
  ],
])("check refuses with %s (%$)", async (code, ddl, afterwards) => {
  const { schema, keyspace } = await createShard(fleet, fleet.node("pg1"), ddl);
  await afterwards?.(schema);
  expect(await refusalsOf(keyspace)).toEqual([code]);
});

test("check refuses a table that a subscription writes to", async () => {
  const source = fleet.node("pg1");
  const { schema, keyspace } = await createShard(fleet, source, TABLE);
  await runIn(
    source,
    schema,
    "create subscription feed connection '' publication p with (connect = false, slot_name = none)",
    "insert into pg_subscription_rel select oid, 't'::regclass, 'r' from pg_subscription where subname = 'feed'",
  );
  await using _ = { [Symbol.asyncDispose]: () => source.query("drop subscription feed") };
  expect(await refusalsOf(keyspace)).toEqual(["subscribed-table"]);
});

test("check refuses a target whose encoding cannot hold the source's text", async () => {
  const { keyspace } = await createShard(fleet, await fleet.addNode({ encoding: "UTF8" }), TABLE);
  expect(await refusalsOf(keyspace, (await fleet.addNode({ encoding: "LATIN1" })).name)).toEqual([
    "encoding",
  ]);
});

test("check names each right that the role lacks, and with them all hidden rows move too", async () => {
  const [owner, role] = [uniqueName("owner"), { name: uniqueName("mover"), password: "secret" }];
  const servers = sharedNodes().slice(0, 2);
  await using stack = new AsyncDisposableStack();
  const fleet = await startFleet({ nodes: 0 });
  for (const server of servers) {
    stack.defer(() => withSession(server, (client) => client.query(`drop role if exists ${owner}`)));
  }
  const { nodes } = stack.use(fleet);
  for (const server of servers) await fleet.addNode({ server, role });
  const [source, target] = nodes;
  const { schema, keyspace } = await createShard(
    fleet,
    source,
    `create role ${owner}; ${TABLE}; alter table t owner to ${owner}, enable row level security, force row level security`,
  );
  await source.query(`alter schema ${schema} owner to ${owner}`);
  expect(await refusalsOf(keyspace, "pg2", fleet)).toEqual(["missing-privilege", "missing-role"]);

  await target.query(`create role ${owner}`);
  for (const node of nodes) await node.query(`grant ${owner} to ${role.name}`);
  expect(await refusalsOf(keyspace, "pg2", fleet)).toEqual(["row-security"]);
  await source.query(`alter role ${role.name} bypassrls`);
  expect(await refusalsOf(keyspace, "pg2", fleet)).toEqual(["row-security"]);
  await target.query(`alter role ${role.name} bypassrls noreplication`);
  expect(await refusalsOf(keyspace, "pg2", fleet)).toEqual(["missing-privilege"]);

  await target.query(`alter role ${role.name} replication`);
  await (await startMove(fleet, keyspace, { retain: 0 })).reach("done");
  expect(await rowsOf(target, schema)).toEqual({ t: ["(1)"] });
});

test("an acknowledged reference to a table that both nodes have moves", async () => {
  for (const name of ["pg1", "pg2"])
    await fleet
      .node(name)
      .query("create table public.kinds as select 1 as id; alter table public.kinds add primary key (id)");
  const { schema, keyspace } = await createShard(
    fleet,
    fleet.node("pg1"),
    `${TABLE}; alter table t add foreign key (id) references public.kinds`,
  );
  expect(await refusalsOf(keyspace)).toEqual(["outside-reference"]);
  await (await startMove(fleet, keyspace, { acknowledge: ["outside-reference"], retain: 0 })).reach("done");
  expect(await rowsOf(fleet.node("pg2"), schema)).toEqual({ t: ["(1)"] });
});

test("a table that becomes unmovable stops the move until it is repaired", async () => {
  const source = fleet.node("pg1");
  const { schema, keyspace } = await createShard(fleet, source, TABLE);
  const move = await startMove(fleet, keyspace, { cutover: "manual", retain: 0 });
  await move.reach("ready");
  await runIn(source, schema, "create unlogged table u as select 2 as id");
  expect((await move.ask("cutover", "failed").catch(() => move.reach("failed"))).error.code).toBe(
    "unlogged-table",
  );
  await runIn(source, schema, "alter table u set logged");
  const { approved } = await move.ask("resume", (move) => move.approved || move.state === "ready");
  await (approved ? move.reach("done") : move.ask("cutover", "done"));
  expect(await rowsOf(fleet.node("pg2"), schema)).toEqual({ t: ["(1)"], u: ["(2)"] });
});

test.skipIf(!(await hasPostgres(18)))(
  "check reports a server's settings and a keyless virtual column all at once",
  async () => {
    const settings = {
      ...QUIET,
      max_replication_slots: 1,
      track_activities: "off",
      synchronous_standby_names: "*",
      synchronous_commit: "local",
    };
    await using server = await startPostgres({ major: 18, settings });
    await using stack = new AsyncDisposableStack();
    const alter = (sql) => withSession(server.url, (client) => client.query(sql));
    await alter("alter system set synchronous_standby_names = ''");
    await alter("select pg_reload_conf()");
    const node = stack.adopt(await fleet.addNode({ server }), fleet.removeNode);
    const { keyspace } = await createShard(
      fleet,
      node,
      "create table t (a integer, b integer generated always as (a) virtual)",
    );
    await alter("alter system reset synchronous_standby_names");
    await alter("select pg_reload_conf()");
    expect(await refusalsOf(keyspace)).toEqual([
      "keyless-virtual-column",
      "no-free-slots",
      "synchronous-standby-wildcard",
      "track-activities",
    ]);
  },
);

import { hasPostgres, QUIET, startPostgres, until } from "@reshard/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { expectExactJourney } from "../support/journey.ts";
import { definitionOf, rowsOf } from "../support/judge.ts";
import { LAST_TABLE, type Rig, startRig } from "../support/rig.ts";
import { createShard, runIn, startMove } from "../support/shard.ts";
import { CASES_FROM_18, TABLE_CASES } from "../support/table-cases.ts";

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig?.[Symbol.asyncDispose]());

async function moveForGood(keyspace, options = {}) {
  const move = await startMove(rig.fleet, keyspace, { retain: 0, ...options });
  expect((await move.reach("done")).verification).toMatchObject({ ok: true, mismatches: [] });
}

test("an empty shard moves", async () => {
  const { schema, keyspace } = await createShard(rig.fleet, rig.source, "");
  const move = await startMove(rig.fleet, keyspace);
  await move.reach("switched");
  await rig.target.query(`create table ${schema}.first as select 1 as id`);
  await move.ask("rollback", "rolled-back");
  expect(await rowsOf(rig.source, schema)).toEqual({ first: ["(1)"] });
});

test("filled materialized views are filled on the new owner, in the order in which they read each other", async () => {
  const { schema, keyspace } = await rig.twinned(`create table base as select generate_series(1, 5) as id;
    create view between_them as select 0::bigint as n; create materialized view outer_one as select n from between_them with no data;
    create materialized view inner_one as select sum(id) as n from base; create unique index on inner_one (n);
    create or replace view between_them as select n from inner_one; refresh materialized view outer_one`);
  await moveForGood(keyspace);
  expect(await rowsOf(rig.target, schema)).toMatchObject({ inner_one: ["(15)"], outer_one: ["(15)"] });
});

test("sequences go on past every value that was drawn, whichever way they count", async () => {
  const { schema, keyspace } =
    await rig.twinned(`create sequence up start 9007199254740993 cache 50; create sequence down increment -7;
    create sequence unused; create sequence tiny maxvalue 3; select nextval('up'), nextval('down'), nextval('tiny')`);
  await moveForGood(keyspace);
  const [next] =
    await rig.target.query(`select nextval('${schema}.up') >= 9007199254741043 as up, nextval('${schema}.down') < -1 as down,
    nextval('${schema}.unused') >= 1 as unused, nextval('${schema}.tiny') = 2 as tiny`);
  expect(next).toEqual({ up: true, down: true, unused: true, tiny: true });
});

test("a 100 MB value goes through the copy and the stream", async () => {
  const { schema, keyspace } = await createShard(
    rig.fleet,
    rig.source,
    "create table huge (id integer primary key, v text); insert into huge values (1, repeat('0123456789', 10000000))",
  );
  const move = await startMove(rig.fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  await rig.source.query(`insert into ${schema}.huge values (2, repeat('9876543210', 10000000))`);
  expect((await move.ask("cutover", "switched")).verification.mismatches).toEqual([]);
  await move.ask("cleanup", "done");
  const same = `select v = repeat(case id when 1 then '0123456789' else '9876543210' end, 10000000) as same from ${schema}.huge`;
  expect(await rig.target.query(same)).toEqual([{ same: true }, { same: true }]);
});

test("extensions inside public move with it, with their types as keys", async () => {
  await using own = await startRig();
  const setup = `create extension citext; create extension pg_trgm; create extension hstore;
    create table users (email citext primary key, tags hstore, name text); create index on users using gin (name gin_trgm_ops);
    insert into users values ('First@example.com', 'a=>1', 'first')`;
  const changes = (n) => [
    `insert into users values ('User${n}@example.com', 'n=>${n}')`,
    `update users set name = 'round ${n}'`,
  ];
  await expectExactJourney(own, [{ name: "extensions", setup, changes }], "public");
});

test("regclass values that name the shard's own tables name them after a switch and after a rollback", async () => {
  const shard = await rig.twinned(
    "create table named (r regclass primary key); insert into named values ('named')",
  );
  const move = await startMove(rig.fleet, shard.keyspace);
  expect((await move.reach("switched")).verification.mismatches).toEqual([]);
  await shard.run(rig.target, `insert into named values ('"${LAST_TABLE}"')`);
  expect(await rowsOf(rig.target, shard.schema)).toEqual(await rowsOf(rig.twin, shard.schema));
  await until(async () => (await rowsOf(rig.source, move.retired)).named.length === 2);
  await move.ask("rollback", "rolled-back");
  expect(await rowsOf(rig.source, shard.schema)).toEqual(await rowsOf(rig.twin, shard.schema));
});

const TABLES = Number(process.env.RESHARD_TEST_TABLES ?? 250);

test(`${TABLES} tables move`, async () => {
  const { schema, keyspace } = await createShard(rig.fleet, rig.source, "");
  const make = (_, i) => `create table t${i} as select ${i} as id`;
  await runIn(rig.source, schema, ...Array.from({ length: TABLES }, make));
  const { id } = await startMove(rig.fleet, keyspace, { retain: 0, maxPauseMs: 5000 });
  const { verification } = await rig.fleet.waitForMove(id, "done", { timeoutMs: 500_000 });
  expect(verification).toMatchObject({ tables: TABLES, mismatches: [] });
  const expected = Array.from({ length: TABLES }, (_, i) => [`t${i}`, [`(${i})`]]);
  expect(await rowsOf(rig.target, schema)).toEqual(Object.fromEntries(expected));
});

test.skipIf(!(await hasPostgres(18)))(
  "awkward tables stay exact on PostgreSQL 18, with those that only it has",
  async () => {
    await using server = await startPostgres({ major: 18, settings: QUIET });
    await using own = await startRig({ server }, { server });
    await expectExactJourney(own, [...TABLE_CASES, ...CASES_FROM_18]);
  },
);

test("the target's default privileges give nobody a right that the original did not", async () => {
  const { schema, keyspace } = await rig.twinned(
    "create table t (id serial); create view v as select id from t; grant insert on t to pg_monitor",
  );
  const defaults = (verb, preposition) =>
    rig.target.query(`alter default privileges ${verb} select on tables ${preposition} public, pg_monitor;
      alter default privileges ${verb} usage on sequences ${preposition} public`);
  await defaults("grant", "to");
  await moveForGood(keyspace).finally(() => defaults("revoke", "from"));
  expect(await definitionOf(rig.target, schema)).toBe(await definitionOf(rig.twin, schema));
});

test("an extension outside the shard is installed on the target for the roles that could use it", async () => {
  await rig.source.query(
    "create schema tools; create extension citext schema tools; grant usage on schema tools to pg_monitor",
  );
  const { keyspace } = await createShard(rig.fleet, rig.source, "create table t (name tools.citext)");
  await moveForGood(keyspace);
  const equal = "set local role pg_monitor; set local search_path = tools; select 'a'::citext = 'A' as equal";
  expect(await rig.target.query(equal)).toEqual([{ equal: true }]);
});

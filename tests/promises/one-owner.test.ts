import { type Fleet, startFleet } from "@reshard/testkit";
import type pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { outcomeOf, rowsOf } from "../support/judge.ts";
import { createShard, startMove, type TestMove } from "../support/shard.ts";

const SHARD = `create type mood as enum ('sad'); create domain score as integer; create type pair as (a mood, b score);
  create table t (id serial primary key, m mood, s score, p pair[]); insert into t default values; create table bare ();
  create table parted (id integer) partition by list (id); create table part partition of parted default;
  create view v as select id from t; create materialized view mv as select id from t;
  create function f(a integer, b mood default 'sad') returns setof t language sql as 'select * from t';
  create function outs(a integer, out x integer, out y integer) language sql as 'select 1, 2';
  create function many(variadic a integer[]) returns integer language sql return 1;
  create function poly(anyelement) returns anyelement language sql as 'select $1';
  create aggregate total(integer) (sfunc = int4pl, stype = integer);
  create procedure p(inout a integer) language sql as 'select 1';
  grant usage on schema shard to pg_monitor; grant all on t to pg_monitor`;

let fleet: Fleet;
let session: pg.Client;
let move: TestMove;
let keyspace: string;
beforeAll(async () => {
  fleet = await startFleet();
  const [source] = fleet.nodes;
  await source.query("create table public.t (id serial, m text, s integer); grant all on public.t to public");
  ({ keyspace } = await createShard(fleet, source, SHARD, "shard"));
  session = await source.connect();
  await session.query(`set search_path = shard, public; prepare reading as select id from t; execute reading;
    prepare writing as update t set s = 1; execute writing`);
  move = await startMove(fleet, keyspace);
  await move.reach("switched");
});
afterAll(() => fleet?.[Symbol.asyncDispose]());

const REFUSED = [
  "select * from t",
  "select count(*) from t where false",
  "select * from t for update",
  "insert into t (m) values ('sad'::mood) returning id",
  "insert into t (id) values (1) on conflict (id) do update set s = 1",
  "update t set s = 1 where id = 404",
  "delete from t",
  "select from bare",
  "insert into parted values (1)",
  "delete from part",
  "select * from v",
  "select * from mv",
  "select * from f(1)",
  "select f(a => 1, b => 'sad')",
  "select outs(1)",
  "select many(1, 2)",
  "select poly(1)",
  "select total(1)",
  "call p(1)",
  "execute reading",
  "execute writing",
  "set local role pg_monitor; insert into t (id) values (2)",
  "set local session_replication_role = replica; insert into t (id) values (2)",
];
/** PostgreSQL turns these away from a view before it plans them. */
const FAILING = [
  "truncate t",
  "copy t to stdout",
  "select nextval('t_id_seq')",
  "merge into t using (select 1) s on false when not matched then insert (id) values (3)",
  "insert into bare default values",
];

async function expectRefusals() {
  const outcomes = {};
  for (const sql of REFUSED) outcomes[sql] = await outcomeOf(session, sql);
  expect(outcomes).toEqual(Object.fromEntries(REFUSED.map((sql) => [sql, "RS001"])));
  for (const sql of FAILING) expect(await outcomeOf(session, sql), sql).not.toBe("ok");
  const { detail } = await session.query("select from t").catch((error) => error);
  expect(JSON.parse(detail)).toEqual({ keyspace, shard: 0, owner: "pg2", epoch: 2, generation: 1 });
  expect(await rowsOf(fleet.node("pg1"), "public")).toEqual({ t: [] });
}

test(
  "the old owner refuses every statement and names the new one, and none falls through to public",
  expectRefusals,
);

test("the retained copy refuses writes under its hidden name", async () => {
  for (const sql of [`delete from ${move.retired}.t`, `truncate ${move.retired}.part`])
    expect(await outcomeOf(session, sql), sql).toBe("RS001");
});

test("the refusals outlast cleanup", async () => {
  await move.ask("cleanup", "done");
  await expectRefusals();
});

test("a move back replaces the tombstone, and a cancelled one puts it back", async () => {
  const cancelled = await startMove(fleet, keyspace, { to: "pg1", cutover: "manual" });
  await cancelled.reach("ready");
  expect(await outcomeOf(session, "delete from t")).toBe("RS001");
  await cancelled.ask("cancel", "cancelled");
  await expectRefusals();

  await (await startMove(fleet, keyspace, { to: "pg1", retain: 0 })).reach("done");
  expect((await session.query("execute reading")).rows).toEqual([{ id: 1 }]);
  expect(await outcomeOf(fleet.node("pg2"), "select from shard.t")).toBe("RS001");
});

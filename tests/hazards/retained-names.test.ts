import { afterAll, beforeAll, expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { startMove, uniqueName } from "../support/shard.ts";

// A retained copy has another name, and a tombstone has the shard's. So a name that is looked up there finds the tombstone.

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig?.[Symbol.asyncDispose]());

test("a rollback is exact when a constraint calls a function of the shard by name", async () => {
  const schema = uniqueName("shard");
  const shard = await rig.twinned(
    `create function is_even(n integer) returns boolean immutable return n % 2 = 0;
     create function is_valid(n integer) returns boolean immutable language sql as 'select ${schema}.is_even(n)';
     create table numbers (n integer primary key check (is_valid(n))); insert into numbers values (2)`,
    schema,
  );
  const move = await startMove(rig.fleet, shard.keyspace);
  await move.reach("switched");
  await shard.run(rig.target, "insert into numbers values (4)");
  await move.reach(({ error }) => error?.code === "reverse-stream-broken");
  await shard.run(rig.target, "insert into numbers values (6)");
  await move.ask("rollback", "rolled-back");
  expect(await rowsOf(rig.source, schema)).toEqual(await rowsOf(rig.twin, schema));
});

test("a rollback is exact when values name the shard's own objects", async () => {
  const shard = await rig.twinned(
    `create table a (); create table b (); create type mood as enum ('good');
     create table watched (relation regclass primary key, kinds regtype[], hits integer);
     insert into watched values ('a', '{mood}', 0)`,
  );
  const move = await startMove(rig.fleet, shard.keyspace);
  await move.reach("switched");
  await shard.run(rig.target, "insert into watched values ('b', '{mood,text}', 0)");
  await expect
    .poll(() => rig.source.query(`select from ${move.retired}.watched`), { timeout: 60_000 })
    .toHaveLength(2);
  await shard.run(rig.target, "update watched set hits = 1");
  await move.ask("rollback", "rolled-back");
  expect(await rowsOf(rig.source, shard.schema)).toEqual(await rowsOf(rig.twin, shard.schema));
});

test("a claim of the old copy points such values at its own objects, and not at the tombstone's", async () => {
  const shard = await rig.twinned(
    `create table a (); create type mood as enum ('good'); create type pair as (relation regclass, note text);
     create table watched (relation regclass primary key, kinds regtype[], noted pair)`,
    `Shard "${uniqueName("x")}"`,
  );
  const move = await startMove(rig.fleet, shard.keyspace);
  await move.reach("switched");
  await shard.run(rig.target, "insert into watched values ('a', '{mood,text}', '(a,text)')");
  await expect
    .poll(() => rig.source.query(`select from ${move.retired}.watched`), { timeout: 60_000 })
    .toHaveLength(1);
  // As a backup from before the cutover has it.
  await rig.target.query(
    "update reshard.ownership set owned = false, owner = 'pg1', epoch = 1 where keyspace = $1",
    [shard.keyspace],
  );
  await rig.fleet.must("POST", "/nodes/pg1/claim", { keyspace: shard.keyspace, shards: [0] });
  expect(await rowsOf(rig.source, shard.schema)).toEqual(await rowsOf(rig.twin, shard.schema));
});

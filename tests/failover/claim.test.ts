import { until, withSession } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createApp, startStage, tenantsOf } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";
import { createShard, startMove } from "../support/shard.ts";

const stage = await startStage();
afterAll(() => stage[Symbol.asyncDispose]());
const { fleet } = stage;
const [pg1, pg2] = fleet.nodes;

const NOTES = `create table notes (id integer primary key, tenant integer not null, body text);
  alter table notes alter body set storage plain;
  insert into notes select n, ${tenantsOf()[0]}, repeat('x', 5000) from generate_series(1, 2000) n`;
const claim = (keyspace) => fleet.api("POST", "/nodes/pg1/claim", { keyspace, shards: [0] });
/** Leaves the target's ownership as a backup from before the cutover has it. */
const unopen = (keyspace) =>
  pg2.query(
    "update reshard.ownership set owned = false, owner = 'pg1', epoch = 1 where keyspace = $1 and shard = 0",
    [keyspace],
  );
const retained = (move) =>
  move.reach(
    async ({ state }) =>
      state === "switched" &&
      (await pg1.query("select from reshard.streams where move = $1 and position is not null", [move.id]))
        .length > 0,
  );
const countOn = async (node, schema) => (await node.query(`select from ${schema}.notes`)).length;

test("an old copy that cleanup has begun to delete cannot be claimed", async () => {
  const app = await createApp(fleet, NOTES, { tables: { notes: "tenant" } });
  const move = await app.start([0], "pg2", { cutover: "auto" });
  await retained(move);
  await fleet.must("PATCH", `/moves/${move.id}`, { maxBytesPerSecond: "64kB" });
  await move.ask("cleanup");
  await until(async () => (await countOn(pg1, app.name)) < 2000);
  await unopen(app.name);
  expect((await claim(app.name)).body.code).toBe("nothing-to-claim");
});

test("a claim waits for a transaction that is emptying the copy, and then refuses it", async () => {
  const { keyspace } = await createShard(fleet, pg1, "create table notes (id integer primary key)");
  const move = await startMove(fleet, keyspace);
  await retained(move);
  await unopen(keyspace);
  const refusal = await withSession(pg1.url, async (evictor) => {
    await evictor.query(`begin; select from reshard.attempts where move = '${move.id}' for share;
      update reshard.streams set built_for = null where move = '${move.id}'`);
    const claimed = claim(keyspace);
    const waiting = `select from pg_stat_activity where datname = current_database()
      and wait_event_type = 'Lock' and query ~ '^select from reshard.attempts'`;
    await until(async () => (await pg1.query(waiting)).length);
    await evictor.query("commit");
    return (await claimed).body.code;
  });
  expect(refusal).toBe("nothing-to-claim");
  expect(await pg2.query("select epoch from reshard.ownership where keyspace = $1", [keyspace])).toEqual([
    { epoch: 1 },
  ]);
});

test("a server that was fenced in its own name is opened again by a claim", async () => {
  const { keyspace, schema } = await createShard(fleet, pg1, "create table notes (id integer primary key)");
  await pg1.query("update reshard.ownership set owned = false, epoch = 2 where keyspace = $1", [keyspace]);
  for (let repeats = 0; repeats < 2; repeats++)
    expect((await claim(keyspace)).body.shards).toEqual([{ id: 0, node: "pg1", epoch: 3 }]);
  const write = `select reshard.enter('${keyspace}', 0); insert into ${schema}.notes values (1)`;
  expect(await outcomeOf(pg1, write)).toBe("ok");
});

test("a target that is back at an earlier state on the same timeline is not opened again", async () => {
  const { keyspace, schema } = await createShard(
    fleet,
    pg1,
    "create table notes (id integer primary key); insert into notes values (1)",
  );
  const move = await startMove(fleet, keyspace);
  await retained(move);
  await pg2.query(`insert into ${schema}.notes values (2)`);
  await until(async () => (await countOn(pg1, move.retired)) === 2);
  await unopen(keyspace);
  stage.proxy.cut();
  const owned = async () =>
    (await pg2.query("select from reshard.ownership where keyspace = $1 and owned", [keyspace])).length;
  await move.reach(async ({ error }) => error?.code === "copy-incomplete" || (await owned()) > 0);
  expect(await owned()).toBe(0);
  expect((await claim(keyspace)).status).toBe(200);
  await move.reach("rolled-back");
  expect(await countOn(pg1, schema)).toBe(2);
});

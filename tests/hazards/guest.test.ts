import { sharedNodes, startFleet, startProxy, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { open } from "../router/open.ts";
import { createShard, startMove } from "../support/shard.ts";

const proxy = await startProxy(sharedNodes()[1]);
const fleet = await startFleet({ nodes: 1, worker: false });
const [source, target] = [
  fleet.node("pg1"),
  await fleet.addNode({ server: sharedNodes()[1], rewriteUrl: proxy.rewriteUrl }),
];
const worker = await fleet.startWorker();
afterAll(async () => {
  await fleet[Symbol.asyncDispose]();
  await proxy[Symbol.asyncDispose]();
});

const TABLE =
  "create table t (id int primary key, n int); insert into t select n, 0 from generate_series(1, 100) n;";
const sessions = (node, name) =>
  node.query(
    "select from pg_stat_activity where datname = current_database() and starts_with(application_name, $1)",
    [name],
  );

/** Starts DDL once the move has made its last slot, which would have waited for it. */
async function cutOverBeside(ddl) {
  const { schema, keyspace } = await createShard(
    fleet,
    source,
    `${TABLE} grant select on t to public; create type e as enum ('x'); create function f() returns int return 1`,
  );
  const session = await source.connect();
  const begun = proxy.on("begin; select reshard.open_shards", {
    before: () => session.query(`begin; set local search_path = ${schema}; ${ddl}`),
  });
  const move = await startMove(fleet, keyspace);
  await begun;
  await move.reach(
    ({ switchedAt, progress }) => switchedAt || progress.waitingFor?.includes("to pause writes"),
  );
  await session.query("commit");
  await move.reach("switched");
  return { schema, move };
}

test.each([
  ["revoke select on t from public", "not has_table_privilege('public', 't', 'select')"],
  ["create or replace function f() returns int return 2", "f() = 2"],
  ["alter type e add value 'y'", "cardinality(enum_range(null::e)) = 2"],
])("DDL that is still open at a try reaches the new owner: %s", async (ddl, holds) => {
  const { schema, move } = await cutOverBeside(ddl);
  expect(await target.query(`set local search_path = ${schema}; select ${holds} as held`)).toEqual([
    { held: true },
  ]);
  await move.ask("cleanup", "done");
});

test("cleanup does not drop a function that was made in the old copy", async () => {
  const { keyspace } = await createShard(fleet, source, TABLE);
  const move = await startMove(fleet, keyspace);
  await move.reach("switched");
  await source.query(
    `set local reshard.internal = on; create function ${move.retired}.late() returns int return 1`,
  );
  expect((await move.ask("cleanup", "failed")).error).toMatchObject({
    code: "copy-in-use",
    message: expect.stringContaining("late"),
  });
  await source.query(`set local reshard.internal = on; drop function ${move.retired}.late`);
  await move.ask("resume", "done");
});

test("a view with a column named like a system column gets its tombstone", async () => {
  const { schema, keyspace } = await createShard(
    fleet,
    source,
    `${TABLE} create view v as select xmin, id from t`,
  );
  await (await startMove(fleet, keyspace, { retain: 0 })).reach("done");
  await expect(source.query(`select xmin from ${schema}.v`)).rejects.toMatchObject({ code: "RS001" });
});

test("the sessions of a frozen worker are ended even if no other worker comes", async () => {
  const { keyspace } = await createShard(fleet, source, TABLE);
  const frozen = proxy.on("from stdin", { before: () => worker.signal("SIGSTOP") });
  const move = await startMove(fleet, keyspace, { retain: 0 });
  await frozen;
  try {
    expect(await sessions(source, "reshard_")).not.toEqual([]);
    await until(async () => (await sessions(source, "reshard_")).length === 0, {
      what: "its sessions to end",
    });
  } finally {
    worker.signal("SIGCONT");
  }
  await move.reach("done");
});

test("a router connects to the target before the cutover", async () => {
  const { keyspace } = await createShard(fleet, source, TABLE);
  await using router = await open(fleet, keyspace);
  await router.query(1, "select from t");
  expect(await sessions(target, "reshard-router")).toEqual([]);
  const move = await startMove(fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  await router.query(1, "select from t");
  await until(async () => (await sessions(target, "reshard-router")).length === 1, {
    what: "a connection to the target",
  });
  await move.ask("cancel", "cancelled");
});

import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, QUIET, startFleet, startPostgres, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { attempt, barrier, filesOf, migrate, start, waitForRun } from "./support.ts";

// These tests keep writing transactions open, which would hold up the slots of a shared server.
const server = await startPostgres({ settings: QUIET });
const fleet = await startFleet({ nodes: 0, worker: false });
afterAll(async () => {
  await fleet[Symbol.asyncDispose]();
  await server[Symbol.asyncDispose]();
});
const role = { name: "mover", password: randomBytes(8).toString("hex") };
const nodes = [await fleet.addNode({ server, role }), await fleet.addNode({ server, role })];
const [pg1] = nodes;
await pg1.query("create role app; grant app to mover");

/** Three shards, of which the first and the last are on pg1. */
async function keyspace(name) {
  const shards = [0, 1, 2].map((id) => ({ schema: `${name}_${id}`, node: nodes[id % 2] }));
  for (const { schema, node } of shards) {
    await node.query(`create schema ${schema} authorization app; set local role app;
      create table ${schema}.t (id int primary key, n int); insert into ${schema}.t values (1, 0), (2, 0)`);
  }
  const routing = { kind: "hash", hash: "murmur3", shards: 3 };
  await fleet.must("POST", "/keyspaces", {
    name,
    layout: { kind: "schemas", pattern: `${name}_%d` },
    routing,
  });
  const each = (sql) =>
    Promise.all(
      shards.map(
        async ({ schema, node }) => Object.values((await node.query(sql.replaceAll("@", schema)))[0])[0],
      ),
    );
  const indexes = () =>
    each(`select array(select relname || ' ' || indisvalid from pg_index join pg_class i on i.oid = indexrelid
          where indrelid = '@.t'::regclass and not indisprimary order by 1)`);
  return { each, indexes, counts: () => each("select max(n) from @.t") };
}

const bump = "update t set n = n + 1";

test("the command applies a folder in order and once, as the tables' owner, and reports drift", async () => {
  const { each, counts } = await keyspace("a");
  await using folder = makeScratch("migrations");
  mkdirSync(join(folder.path, "11_view"));
  const sources = {
    "9_notes.sql":
      "\uFEFFbegin;\r\ncreate table notes (id serial, body text default 'a;\r\nb');\r\ncommit;\r\n",
    "9_notes.down.sql": "drop table t",
    "10_fill.sql": `insert into notes default values; ${bump}; set search_path = ''; set role none`,
    "11_view/migration.sql": "create view v as select body from notes",
  };
  for (const [name, sql] of Object.entries(sources)) writeFileSync(join(folder.path, name), sql);

  expect((await fleet.cli("migrate", "a", folder.path, "--dry-run")).output).toMatch(
    /9_notes.sql +1 +a_0, a_1, a_2/,
  );
  expect(await fleet.cli("migrate", "a", folder.path)).toMatchObject({
    code: 0,
    output: expect.stringContaining("done: 9 of 9"),
  });
  const again = await migrate(fleet, "a", {
    "9_notes.sql": sources["9_notes.sql"].slice(1).replaceAll("\r", ""),
  });
  expect(again.progress.total).toBe(0);
  expect(await counts()).toEqual([1, 1, 1]);
  expect(await each("set local role app; select string_agg(body, '') from @.v")).toEqual(
    Array(3).fill("a;\nb"),
  );
  const owners =
    "select array_agg(distinct relowner::regrole::text) from pg_class where relnamespace = '@'::regnamespace";
  expect(await each(owners)).toEqual(Array(3).fill(["app"]));
  expect(await fleet.must("GET", "/keyspaces/a/drift")).toMatchObject({ inStep: true, places: 3 });

  await pg1.query("alter table a_2.t alter n type bigint; create index stray on a_0.t (n)");
  const drift = await fleet.cli("migration", "drift", "a");
  expect(drift.code).toBe(6);
  expect(drift.output).toContain(
    "column t.n\n  a_0, a_1: integer\n  a_2: bigint\nindex stray\n  a_1, a_2: missing",
  );
});

test("a failure on the canary reaches no other shard, and one elsewhere is resumed", async () => {
  const { counts } = await keyspace("b");
  const broken = await attempt(
    fleet,
    "b",
    { "1.sql": bump, "2.sql": `${bump};\nselect 1 / 0` },
    { canary: "b_1" },
  );
  expect(broken.error).toMatchObject({
    code: "migration-failed",
    message: expect.stringContaining("2.sql on b_1, line 2"),
  });
  expect(await counts()).toEqual([0, 1, 0]);
  const { migrations } = await fleet.must("GET", "/keyspaces/b/drift");
  expect(migrations).toMatchObject([{ name: "1.sql", lacking: { count: 2, names: ["b_0", "b_2"] } }]);

  const refusal = async (sources) =>
    (await fleet.api("POST", "/keyspaces/b/migrations", { files: filesOf(sources) })).body.code;
  expect(await refusal({ "1.sql": `${bump}0` })).toBe("migration-changed");
  expect(await refusal({ "01.sql": bump })).toBe("migration-renamed");
  await migrate(fleet, "b", { "1.sql": `${bump} -- edited`, "2.sql": bump }, { acceptChanged: true });
  expect(await counts()).toEqual([2, 2, 2]);

  await migrate(fleet, "b", { "3.sql": `${bump}0` }, { markApplied: true, only: ["b_0"] });
  await migrate(fleet, "b", { "3.sql": `${bump}0` });
  expect(await counts()).toEqual([2, 12, 12]);
});

test("a migration cannot leave its shard, or commit without its record", async () => {
  const { counts } = await keyspace("c");
  await pg1.query("grant create on schema public to app; set local role app; create table public.shared ()");
  for (const [sql, code] of [
    ["drop table if exists shared", "migration-leaves-shard"],
    ["create table public.other ()", "migration-leaves-shard"],
    ["do $$ begin commit; end $$", "migration-failed"],
  ]) {
    expect((await attempt(fleet, "c", { "1.sql": `${bump}; ${sql}` })).error?.code).toBe(code);
  }
  expect(await counts()).toEqual([0, 0, 0]);
  expect(await pg1.query("select tablename from pg_tables where schemaname = 'public'")).toEqual([
    { tablename: "shared" },
  ]);
});

test("a busy table is tried again without keeping the application waiting, whatever the file sets", async () => {
  const { counts } = await keyspace("d");
  const reader = await pg1.connect();
  await reader.query("begin; select from d_0.t");
  const sources = { "1.sql": `set lock_timeout = 0; alter table t add x int; ${bump}` };
  expect((await attempt(fleet, "d", sources, { retryForMs: 0, lockTimeoutMs: 20 })).error.code).toBe(
    "migration-blocked",
  );

  const run = await start(fleet, "d", sources, { lockTimeoutMs: 20 });
  await waitForRun(fleet, run, ({ progress }) => progress?.waitingFor?.includes("55P03"));
  expect(await counts()).toEqual([0, 0, 0]);
  expect((await start(fleet, "d", sources, { lockTimeoutMs: 20 })).id).toBe(run.id);
  expect(
    (await fleet.api("POST", "/keyspaces/d/migrations", { files: filesOf({ "2.sql": bump }) })).status,
  ).toBe(409);
  await reader.end();
  expect((await waitForRun(fleet, run)).state).toBe("done");
  expect(await counts()).toEqual([1, 1, 1]);
});

test("a cancel ends the statement, and lets cutovers go on", async () => {
  const { counts } = await keyspace("e");
  await using stop = await barrier(pg1);
  const run = await start(fleet, "e", { "1.sql": `${bump}; ${stop.sql}` }, { lockTimeoutMs: 600_000 });
  const pid = await stop.reached();
  expect(await fleet.must("GET", "/holds")).toMatchObject([{ keyspace: "e" }]);
  await fleet.must("POST", `/migrations/${run.id}/cancel`);
  expect((await waitForRun(fleet, run)).state).toBe("cancelled");
  await until(
    async () => (await pg1.query("select from pg_stat_activity where pid = $1", [pid])).length === 0,
  );
  expect(await counts()).toEqual([0, 0, 0]);
  expect(await fleet.must("GET", "/holds")).toEqual([]);
});

test("a failed concurrent index is cleared away, and the file's other steps are not run again", async () => {
  const { counts, indexes, each } = await keyspace("f");
  const failed = await attempt(fleet, "f", {
    "1.sql": `${bump}; create unique index concurrently i on t (n)`,
  });
  expect(failed.error.message).toContain("23505");
  expect(await indexes()).toEqual([[], [], []]);

  await migrate(fleet, "f", {
    "1.sql": `${bump}; create index concurrently i on t (n); create index concurrently j on t (n);
      create table p (n int) partition by list (n); create table p1 partition of p for values in (1);
      alter table p detach partition p1 concurrently; reindex index concurrently i; drop index concurrently j; vacuum t`,
  });
  expect(await counts()).toEqual([1, 1, 1]);
  expect(await indexes()).toEqual(Array(3).fill(["i true"]));
  expect(await each("select relispartition from pg_class where oid = '@.p1'::regclass")).toEqual([
    false,
    false,
    false,
  ]);
});

test("after kill -9 another orchestrator applies each migration exactly once", async () => {
  const [inside, building, built] = [await keyspace("g"), await keyspace("h"), await keyspace("i")];
  await using stop = await barrier(pg1);
  const writers = [await pg1.connect(), await nodes[1].connect()];
  await writers[0].query("begin; lock h_0.t in row exclusive mode");
  await writers[1].query("begin; lock i_1.t in row exclusive mode");
  const indexing = { "1.sql": `${bump}; create index concurrently on t (n); ${bump}` };
  const runs = [
    await start(fleet, "g", { "1.sql": bump, "2.sql": `${bump}; ${stop.sql}` }, { lockTimeoutMs: 600_000 }),
    await start(fleet, "h", indexing),
    await start(fleet, "i", indexing, { canary: "i_1" }),
  ];
  const orphan = await stop.reached();
  await until(async () => (await building.indexes())[0][0] === "t_n_idx false");
  await until(async () => (await built.indexes())[1][0] === "t_n_idx false");
  fleet.orchestrator.signal("SIGKILL");
  await fleet.orchestrator.exited;
  // One index is finished by the dead runner's session, and the other is left invalid.
  await writers[1].end();
  await until(async () => (await built.indexes())[1][0] === "t_n_idx true");
  await pg1.query(`select pg_terminate_backend(pid, 10000) from pg_stat_activity
    where query like 'create index concurrently%' and datname = current_database()`);
  await writers[0].end();

  await fleet.startOrchestrator();
  await stop.reached(orphan);
  await stop.lift();
  for (const run of runs) expect(await waitForRun(fleet, run)).toMatchObject({ state: "done" });
  for (const { counts } of [inside, building, built]) expect(await counts()).toEqual([2, 2, 2]);
  for (const { indexes } of [building, built])
    expect(await indexes()).toEqual(Array(3).fill(["t_n_idx true"]));
});

test("a frozen runner that wakes after another has finished applies nothing, and leaves no hold", async () => {
  const { counts } = await keyspace("j");
  await using stop = await barrier(pg1);
  const run = await start(fleet, "j", { "1.sql": `${bump}; ${stop.sql}` }, { lockTimeoutMs: 600_000 });
  const pid = await stop.reached();
  const frozen = fleet.orchestrator;
  frozen.signal("SIGSTOP");
  try {
    await fleet.startOrchestrator();
    await stop.reached(pid);
    await stop.lift();
    expect((await waitForRun(fleet, run)).state).toBe("done");
  } finally {
    frozen.signal("SIGCONT");
  }
  await frozen.stop();
  expect(await counts()).toEqual([1, 1, 1]);
  expect(await fleet.must("GET", "/holds")).toEqual([]);
});

test("after kill -9, the same request finishes making a keyspace", async () => {
  await using stop = await barrier(nodes[1]);
  const request = {
    name: "k",
    layout: { kind: "schemas", pattern: "k_%d" },
    routing: { kind: "hash", hash: "murmur3", shards: 2 },
    role: "app",
    files: filesOf({ "1.sql": "create table t as select 0 as n", "2.sql": `${bump}; ${stop.sql}` }),
  };
  const broken = fleet.api("POST", "/keyspaces/create", request).catch(() => {});
  await stop.reached();
  await fleet.orchestrator.stop("SIGKILL");
  await Promise.all([broken, stop.lift(), fleet.startOrchestrator()]);
  await fleet.must("POST", "/keyspaces/create", request);
  expect(await Promise.all(nodes.map((node, id) => node.query(`table k_${id}.t`)))).toEqual([
    [{ n: 1 }],
    [{ n: 1 }],
  ]);
});

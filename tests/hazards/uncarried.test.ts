import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { findClient } from "@reshard/testkit";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { withoutEventTriggers } from "../support/event-triggers.ts";
import { outcomeOf } from "../support/judge.ts";
import { sendAt, UNHURRIED } from "../support/pause.ts";
import { startStage, untilCount } from "../support/stage.ts";

// What logical replication does not carry: DDL, grants and the contents of materialized views.

const stage = await startStage();
const { source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

describe("DDL that is sent during the pause is on the new owner, or its sender gets an error", () => {
  const cases = [
    ["revoke select on notes from pg_monitor", "not has_table_privilege('pg_monitor', 'notes', 'select')"],
    ["grant usage on sequence ids to pg_monitor", "has_sequence_privilege('pg_monitor', 'ids', 'usage')"],
    [
      "revoke execute on function one from public",
      "not has_function_privilege('pg_monitor', 'one()', 'execute')",
    ],
    ["alter function one strict", "(select proisstrict from pg_proc where oid = 'one'::regproc)"],
    [
      "alter view recent alter id set default 1",
      "(select atthasdef from pg_attribute where attrelid = 'recent'::regclass)",
    ],
    [
      "alter domain age add check (value > 0)",
      "exists (select from pg_constraint where contypid = 'age'::regtype)",
    ],
    [
      "alter type pair add attribute b integer",
      "(select relnatts = 2 from pg_class where oid = 'pair'::regclass)",
    ],
    ["drop view recent", "to_regclass('recent') is null"],
    ["alter type mood add value 'fine' before 'good'", "enum_range(null::mood)::text = '{bad,fine,good}'"],
    ["alter type mood rename value 'bad' to 'poor'", "enum_range(null::mood)::text = '{poor,good}'"],
    ["refresh materialized view total", "(select n = 1 from total)"],
  ];

  const trials = [
    ...cases.map((each) => [...each, false]),
    ...cases.slice(0, 1).map((each) => [...each, true]),
  ];

  test.each(trials)("%s (%$)", async (ddl, effect, eventTriggers) => {
    await using scene = await openBank();
    await using _triggers = eventTriggers ? null : await withoutEventTriggers(source);
    const inShard = (sql) => `set local role teller; set local search_path = ${scene.schema}; ${sql}`;
    await source.query(
      inShard(`create table notes (id integer primary key); grant select on notes to pg_monitor; create sequence ids;
        create function one() returns integer return 1; create view recent as select * from notes;
        create domain age as integer; create type pair as (a integer);
        create type mood as enum ('bad', 'good'); create materialized view total as select count(*) as n from notes`),
    );
    const move = await scene.move(UNHURRIED);
    await move.reach("ready");
    const inserted = aimAt(source.proxy, stepNamed("CREATE withheld"), () =>
      source.query(inShard("insert into notes values (1)")),
    );
    const outcome = await sendAt(source, move, "COMMIT in flight", () => outcomeOf(source, inShard(ddl)));
    await inserted;

    const session = await scene.begin(target, inShard(""));
    const [{ holds }] = (await session.query(`select ${effect} as holds`)).rows;
    await session.query("rollback");
    expect({ outcome, holds }).not.toEqual({ outcome: "ok", holds: false });
    await scene.expectCleanEnd();
  });
});

describe("DDL that is sent just before the pause is on the new owner", () => {
  test.each([
    [
      "CREATE withheld",
      "revoke usage on schema $s from teller",
      "not has_schema_privilege('teller', '$s'::regnamespace, 'usage')",
    ],
    [
      "timekeeper counting",
      "alter index $s.by_id rename to renamed",
      "to_regclass('$s.renamed') is not null",
    ],
    [
      "timekeeper counting",
      "comment on index $s.by_id is 'new'",
      "obj_description('$s.by_id'::regclass) = 'new'",
    ],
  ])("at `%s`: %s", async (step, ddl, effect) => {
    await using scene = await openBank();
    await using _triggers = await withoutEventTriggers(source);
    const inShard = (sql) => sql.replaceAll("$s", scene.schema);
    await source.query(inShard("create table $s.notes (id integer); create index by_id on $s.notes (id)"));
    const move = await scene.move(UNHURRIED);
    expect(await sendAt(source, move, step, () => outcomeOf(source, inShard(ddl)))).toBe("ok");
    expect(await target.query(inShard(`select ${effect} as holds`))).toEqual([{ holds: true }]);
  });
});

test("grants and comments of a transaction that is open across the cutover are repeated on the new owner", async () => {
  await using scene = await openBank();
  const inShard = (sql, schema = scene.schema) => sql.replaceAll("$s", schema);
  await source.query(
    inShard(`create table $s.notes (id integer primary key, body text); grant select, delete on $s.notes to teller;
      create index by_body on $s.notes (body); create type $s.mood as enum (); create function $s.one($s.mood) returns integer return 1; comment on type $s.mood is 'old'`),
  );
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  // reshard's own sessions pass the event trigger, so this is as on a node that has none.
  const straggler = await scene.begin(source, "set local session_replication_role = replica");
  await move.ask("cutover", "switched");
  const text = `it''s in ${move.retired}`;
  await straggler.query(
    inShard(
      `revoke select on $s.notes from teller; grant update (body) on $s.notes to teller with grant option;
       revoke execute on function $s.one from public; comment on index $s.notes_pkey is '${text}';
       comment on column $s.notes.body is 'body'; comment on type $s.mood is null;
       alter index $s.by_body rename to renamed; commit`,
      move.retired,
    ),
  );

  const state = `select relacl::text ~ 'teller=d/' as deletes_only, obj_description('$s.notes_pkey'::regclass) as index,
    has_column_privilege('teller', oid, 'body', 'update with grant option') as updates, col_description(oid, 2) as body,
    has_function_privilege('teller', '$s.one'::regproc, 'execute') as runs, obj_description('$s.mood'::regtype) as type
    from pg_class where oid = '$s.notes'::regclass`;
  await expect
    .poll(() => move.events("late-ddl"))
    .toEqual([expect.stringMatching(/6 were repeated.*not be repeated.*index \S+\.renamed/)]);
  expect(await target.query(inShard(state))).toEqual([
    {
      deletes_only: true,
      index: text.replace("''", "'"),
      updates: true,
      body: "body",
      runs: false,
      type: null,
    },
  ]);
  await scene.expectCleanEnd();
  expect(await move.events("late-ddl")).toHaveLength(1);
});

test.each(["", "concurrently"])(
  "a materialized view that is refreshed %s while the cutover waits has those contents on the new owner",
  async (how) => {
    await using scene = await openBank();
    const [notes, total] = [`${scene.schema}.notes`, `${scene.schema}.total`];
    await source.query(`create table ${notes} (id integer primary key);
      create materialized view ${total} as select count(*)::integer as n from ${notes}; create unique index on ${total} (n)`);
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    // It holds the gate and has no transaction id, which the reverse slot would wait for.
    const writer = await scene.begin(source, `delete from ${notes} where false`);
    await move.ask("cutover");
    await move.waitsFor(`pid ${writer.pid}`);
    await source.query(`insert into ${notes} values (1), (2)`);
    await source.query(`refresh materialized view ${how} ${total}`);
    await writer.query("commit");

    await move.reach("switched");
    expect(await target.query(`select n from ${total}`)).toEqual([{ n: 2 }]);
    await scene.expectCleanEnd();
  },
);

test("a materialized view that reads another through a function is computed after it, on the way back too", async () => {
  await using scene = await openBank();
  const inShard = (sql) => sql.replaceAll("$s", scene.schema);
  await source.query(
    inShard(`create table $s.notes (id integer primary key);
      create function $s.counted() returns integer language plpgsql as 'begin return (select n from $s.base); end';
      create materialized view $s.atop as select $s.counted() as n with no data;
      create materialized view $s.base as select count(*)::integer as n from $s.notes; refresh materialized view $s.atop`),
  );
  const move = await scene.move();
  await move.reach("switched");
  await target.query(
    inShard(
      "insert into $s.notes values (1); refresh materialized view $s.base; refresh materialized view $s.atop",
    ),
  );
  await move.ask("rollback", "rolled-back");
  expect(await source.query(inShard("select n from $s.atop"))).toEqual([{ n: 1 }]);
});

describe("a pg_dump under any name is waited for, and has every row", () => {
  /** Starts a dump that stalls in the table `a_first`, before the shards' tables, until its output is read. */
  async function holdDump(node) {
    await node.query(`create schema if not exists a_first;
      create table if not exists a_first.t as select generate_series(1, 200000)`);
    const url = new URL(node.url);
    const env = { ...process.env, PGPASSWORD: decodeURIComponent(url.password), PGAPPNAME: "nightly" };
    url.password = "";
    const dump = spawn(await findClient("pg_dump", node.major), ["--data-only", `--dbname=${url}`], { env });
    onTestFinished(() => void dump.kill());
    await untilCount(
      node,
      "pg_stat_activity where application_name = 'nightly' and query ~ '^COPY a_first'",
      1,
    );
    return async () => (await text(dump.stdout)).includes("needle");
  }

  test("by the cutover, and by a rollback that brings the old copy out", async () => {
    await using scene = await openBank();
    await source.query(`create table ${scene.schema}.notes as select 'needle' as note`);
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    const finishFirst = await holdDump(source);
    await move.ask("cutover");
    await move.reach(
      ({ state, progress }) => state === "switched" || progress?.waitingFor?.includes("pg_dump"),
    );
    expect(await finishFirst()).toBe(true);
    await move.reach("switched");

    const finishSecond = await holdDump(source);
    await move.ask("rollback");
    await move.reach(
      ({ state, progress }) => state === "rolled-back" || progress?.waitingFor?.includes("pg_dump"),
    );
    expect(await finishSecond()).toBe(true);
    await move.reach("rolled-back");
    await scene.expectCleanEnd();
  });
});

test("a cutover whose rehearsal cannot keep to the budget says what would do, and commits only with that", async () => {
  await using scene = await openBank();
  const move = await scene.move({ cutover: "manual", maxPauseMs: 200 });
  await move.reach("ready");
  await target.query(`create function public.dawdle() returns trigger language plpgsql as 'begin perform pg_sleep(0.3); return null; end';
    create trigger dawdle after update on reshard.ownership execute function public.dawdle();
    alter table reshard.ownership enable always trigger dawdle`);
  await using cleaning = new AsyncDisposableStack();
  cleaning.defer(() => target.query("drop function public.dawdle cascade"));
  await move.ask("cutover");

  const { state, progress } = await move.reach(
    ({ state, progress }) => state === "switched" || progress?.waitingFor?.includes("rehearsal"),
  );
  expect(state).toBe("running");
  expect(Number(/at least (\d+)/.exec(progress.waitingFor)[1])).toBeGreaterThan(300);
  await stage.fleet.must("PATCH", `/moves/${move.id}`, { maxPauseMs: 20_000 });
  await move.reach("switched");
  await scene.expectCleanEnd();
});

test("a writer that is reading its table's publications outlives the drop of the move's", async () => {
  await using scene = await openBank();
  await source.query(
    `create table ${scene.schema}.notes (id integer primary key); insert into ${scene.schema}.notes values (1)`,
  );
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  // The writer lists the publications, and then waits here to look each one up.
  await source.query(`create function public.stall() returns event_trigger language plpgsql as
      'begin lock pg_publication; perform pg_advisory_xact_lock(9); end';
    create event trigger stall on ddl_command_start when tag in ('DROP PUBLICATION') execute function public.stall();
    alter event trigger stall enable always`);
  await using cleaning = new AsyncDisposableStack();
  cleaning.defer(() => source.query("drop function public.stall cascade"));
  const blocker = await scene.begin(source, "select pg_advisory_xact_lock(9)");
  await move.ask("cancel");
  await untilCount(source, "pg_locks where objid = 9 and not granted", 1);
  const writer = await scene.begin(source);
  const outcome = outcomeOf(writer, `update ${scene.schema}.notes set id = 2; commit`);
  await untilCount(source, `pg_locks where pid = ${writer.pid} and not granted`, 1);
  await blocker.query("commit");
  expect(await outcome).toBe("ok");
});

test("a role that could dump the old owner's schemas can dump their tombstones", async () => {
  await using scene = await openBank();
  await (await scene.move()).reach("switched");
  const tables = await source.query(
    "select has_table_privilege('teller', oid, 'select') as may from pg_class where relnamespace = $1::regnamespace and relkind = 'p'",
    [scene.schema],
  );
  expect(new Set(tables.map(({ may }) => may))).toEqual(new Set([true]));
});

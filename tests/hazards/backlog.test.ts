import { afterAll, expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { startStage } from "../support/stage.ts";

const stage = await startStage();
const { source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

const PEEK = "pg_logical_slot_peek_binary_changes";

/** A paused move, and a backlog of small transactions with one that spans them all, over `segments` of WAL. */
async function fallBehind(scene, segments) {
  const [notes, log] = [`${scene.schema}.notes`, `${scene.schema}.log`];
  await source.query(`create table ${notes} (id bigint primary key, hits integer, body text);
    alter table ${notes} alter body set storage external; create table ${log} (n integer)`);
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  await move.ask("pause", "paused");
  if (segments === 0) return move;
  const spanning = await scene.begin(source, `insert into ${log} values (-1)`);
  await source.query(`do $$ begin for i in 0 .. ${segments * 100 - 1} loop
    insert into ${notes} as n values (i % 300, 0, repeat('x', case when i = 7 then 300000 else 3000 end))
      on conflict (id) do update set hits = n.hits + 1;
    insert into ${log} values (i % 50);
    commit;
    if i % 100 = 99 then perform pg_switch_wal(); end if;
  end loop; end $$`);
  await spanning.query("commit");
  return move;
}

async function expectCaughtUp(scene, move) {
  await move.reach("ready");
  const schema = JSON.parse(scene.schema);
  expect(await rowsOf(target, schema)).toEqual(await rowsOf(source, schema));
  await move.ask("cutover", "switched");
  await scene.expectCleanEnd();
}

test("a backlog of several windows arrives exactly once, though the worker dies in the second", async () => {
  await using scene = await openBank();
  const move = await fallBehind(scene, 35);
  // Each window is peeked at twice: its first transactions, and then all.
  const killed = (async () => {
    for (let peeks = 0; peeks < 2; peeks++) await source.proxy.on(PEEK);
    await source.proxy.on(PEEK, { after: () => stage.replaceWorker() });
  })();
  await move.ask("resume");
  await killed;
  await expectCaughtUp(scene, move);
});

test("transactions too large to be peeked at twice arrive exactly once", async () => {
  await using scene = await openBank();
  const move = await fallBehind(scene, 1);
  for (const rows of [250_000, 10])
    await source.query(`insert into ${scene.schema}.log select generate_series(1, ${rows})`);
  await source.query("select pg_switch_wal()");
  await source.query(`insert into ${scene.schema}.log values (0); select pg_switch_wal()`);
  await move.ask("resume");
  await expectCaughtUp(scene, move);
});

test("a backlog that starts with a long run of the application's own messages is got through", async () => {
  await using scene = await openBank();
  const move = await fallBehind(scene, 0);
  await source.query(
    "select count(pg_logical_emit_message(false, 'outbox', repeat('x', 40))) from generate_series(1, 500000)",
  );
  await source.query(`insert into ${scene.schema}.notes values (1)`);
  await move.ask("resume");
  await expectCaughtUp(scene, move);
});

test("a server with no room for temporary files streams the backlog instead", async () => {
  await using scene = await openBank();
  const move = await fallBehind(scene, 3);
  const alter = (...changes) =>
    source.query(changes.map((change) => `alter database ${source.database} ${change}`).join(";"));
  // The session that peeks is opened between these two.
  const limited = source.proxy.on("confirmed_flush_lsn as confirmed", {
    before: () => alter("set temp_file_limit = 0", "set work_mem = 64"),
  });
  const tried = source.proxy.on(PEEK, { before: () => alter("reset all") });
  const { attempt } = await move.ask("resume");
  await Promise.all([limited, tried]);
  expect((await move.reach("ready")).attempt).toBe(attempt + 1);
  await expectCaughtUp(scene, move);
});

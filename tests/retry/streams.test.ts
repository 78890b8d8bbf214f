import { leftovers, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { countOf, slotsOf, startStage, writeWal } from "../support/stage.ts";

const stage = await startStage({ max_slot_wal_keep_size: "64MB" });
afterAll(() => stage[Symbol.asyncDispose]());
const { fleet, source, target, openBank } = stage;

async function switched(scene) {
  const move = await scene.move();
  await move.reach(({ state, progress }) => state === "switched" && progress.lagBytes !== null);
  return move;
}

/** Writes on the new owner. Returns the wait for that write in the old copy. */
async function write(scene, move) {
  await target.query(`create table if not exists ${scene.schema}.marks (id serial primary key)`);
  const [{ id }] = await target.query(`insert into ${scene.schema}.marks default values returning id`);
  return () => until(() => countOf(source, `${move.retired}.marks where id = ${id}`).catch(() => 0));
}

test("a slow copy keeps its slot within the server's max_slot_wal_keep_size", async () => {
  await using scene = await openBank({ accounts: 40_000 });
  const move = await scene.move({ maxBytesPerSecond: "64kB", cutover: "manual" });
  await move.reach(({ progress }) => Number(progress?.bytes) > 0);
  for (let round = 0; round < 5; round++) {
    const [{ lsn }] = await source.query("select pg_current_wal_lsn() as lsn");
    await writeWal(source, 20);
    await source.query("checkpoint");
    await until(() =>
      countOf(source, `pg_replication_slots where not temporary and confirmed_flush_lsn > '${lsn}'`),
    );
  }
  await fleet.must("PATCH", `/moves/${move.id}`, { maxBytesPerSecond: null });
  await move.reach("ready");
  expect(await move.events("slot-lost")).toEqual([]);
});

test("a move that keeps losing its slot stops, names the server's limit, and can be resumed", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  for (let losses = 1; (await move.read()).state !== "failed"; losses++) {
    expect(losses).toBeLessThan(8);
    const before = await move.events("state");
    // The server's own way takes 80 MB of WAL each time.
    await until(async () => {
      await source.query(
        "select pg_terminate_backend(active_pid, 1000) from pg_replication_slots where not temporary",
      );
      return source
        .query("select pg_drop_replication_slot(slot_name) from pg_replication_slots where not temporary")
        .catch(() => false);
    });
    await until(async () =>
      (await move.events("state")).slice(before.length).some((state) => /^(ready|failed)/.test(state)),
    );
  }
  expect((await move.read()).error).toMatchObject({
    code: "slot-lost",
    hint: expect.stringMatching(/max_slot_wal_keep_size.*64/),
  });
  await move.ask("resume", "ready");
});

test("the reverse stream outlasts a refused login, and goes on from its slot", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await switched(scene);
  await (await write(scene, move))();
  const url = new URL(source.proxy.rewriteUrl(source.url));
  await source.query(`create role spare superuser login password 'first'`);
  const logIn = (password) =>
    fleet.must("PATCH", "/nodes/pg1", { url: Object.assign(url, { username: "spare", password }).href });
  await logIn("first");
  await using _ = { [Symbol.asyncDispose]: () => logIn("second") };
  await source.query("alter role spare password 'second'");
  await source.query(
    "select pg_terminate_backend(pid) from pg_stat_activity where application_name ~ '^reshard_'",
  );
  const { attempt } = await move.reach(({ error }) => error?.message.includes("password authentication"));
  const arrived = await write(scene, move);
  const later = await move.reach(
    (now) => now.attempt > attempt + 1 || now.error?.code === "reverse-stream-broken",
  );
  expect(later.error.code).toBe("node-login-refused");

  await logIn("second");
  await arrived();
  await move.reach(({ error }) => error === null);
  expect(await move.events("slot-lost")).toEqual([]);
});

test("a reverse stream that was given up stays so for a new worker, and resume goes on from its slot", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await switched(scene);
  await (await write(scene, move))();
  await source.query(
    `set local reshard.internal = on; alter table ${move.retired}.marks add constraint never check (false) not valid`,
  );
  const arrived = await write(scene, move);
  const { attempt } = await move.reach(({ error }) => error?.code === "reverse-stream-broken");
  await source.query(
    `set local reshard.internal = on; alter table ${move.retired}.marks drop constraint never`,
  );

  await stage.replaceWorker();
  await fleet.must("PATCH", `/moves/${move.id}`, { retain: "1d" });
  await until(async () => {
    const sql = "select from reshard_control.moves where id = $1 and attempt > $2 and lease_key is null";
    return (await fleet.control.query(sql, [move.id, attempt])).length;
  });
  expect(await move.read()).toMatchObject({ state: "switched", error: { code: "reverse-stream-broken" } });
  expect(await countOf(source, `${move.retired}.marks`)).toBe(1);
  expect(await slotsOf(target)).toHaveLength(1);

  expect((await move.ask("resume")).error).toBeNull();
  await arrived();
  expect(await move.events("slot-lost")).toEqual([]);
});

test("a move that no worker is working on says so", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  stage.worker.signal("SIGSTOP");
  try {
    expect((await move.waitsFor("a worker")).progress).toMatchObject({
      bytesPerSecond: 0,
      secondsLeft: null,
    });
  } finally {
    stage.worker.signal("SIGCONT");
  }
  await move.waitsFor("the operator");
});

test("cancel ends though the target stays down, and the doctor removes the copy later", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  await target.server.stop({ immediate: true });
  await move.ask("cancel", ({ phase, error }) => phase === "cleanup" && error);
  // As if it had been trying for a minute.
  await fleet.control.query("update reshard_control.moves set retries = 20 where id = $1", [move.id]);
  await move.reach("cancelled");
  expect(await leftovers(source)).toEqual([]);
  expect(await move.events("left-behind")).toEqual([expect.stringContaining("doctor --fix")]);

  await target.server.start();
  await fleet.cli("doctor", "--fix", "--yes");
  await until(async () => (await countOf(target, `pg_namespace where nspname = '${scene.schema}'`)) === 0);
  await move.reach("cancelled");
  expect(await leftovers(target)).toEqual([]);
});

test("a move whose attempts keep being cut short stops, by counts that outlive its worker", async () => {
  await using scene = await openBank({ accounts: 10 });
  const hold = await fleet.must("POST", "/holds", { reason: "a test", ttlMs: 600_000 });
  await using _ = { [Symbol.asyncDispose]: () => fleet.api("DELETE", `/holds/${hold.id}`) };
  const move = await scene.move();
  const cutShort = async (table, after) => {
    await move.reach((now) => now.attempt > after && now.progress?.waitingFor?.includes("hold"));
    await source.query(`create table ${scene.schema}.${table} ()`);
  };
  await cutShort("first", 0);
  const counted = "select from reshard_control.moves where id = $1 and failures ->> 'attempts' = '1'";
  await until(async () => (await fleet.control.query(counted, [move.id])).length);

  await stage.worker.stop("SIGKILL");
  const [{ attempt }] = await fleet.control.query(
    `update reshard_control.moves set failures = (failures::jsonb || '{"attempts": 99}')::json, progress = null
     where id = $1 returning attempt`,
    [move.id],
  );
  await stage.replaceWorker();
  await cutShort("second", attempt);
  expect((await move.reach("failed")).error).toMatchObject({
    code: "no-progress",
    message: expect.stringContaining("the schema changed"),
  });
  await fleet.must("DELETE", `/holds/${hold.id}`);
  await move.ask("resume", "switched");
});

test("a programming error whose message speaks of a connection fails the move, and is logged with its stack", async () => {
  await using scene = await openBank({ accounts: 10 });
  const move = await scene.move({ cutover: "manual" });
  await move.reach("ready");
  await fleet.control.query(
    `update reshard_control.moves set options = (options::jsonb || '{"maxRetainedWal": "connection"}')::json where id = $1`,
    [move.id],
  );
  expect((await move.reach("failed")).error.code).toBe("internal");
  expect(stage.worker.logs()).toMatch(/"stack":"SyntaxError: Cannot convert connection to a BigInt\\n +at /);
});

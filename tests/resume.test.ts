import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, test } from "vitest";
import { aimAt } from "./faults/steps.ts";
import { addBigTable, atEachChunk, CHUNK_DONE, ROWS } from "./support/chunks.ts";
import { countOf, startStage, untilCount } from "./support/stage.ts";

const stage = await startStage();
const { source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

describe("the copy", () => {
  test("that outlasts maxSnapshotAge takes new snapshots, and shows rows, bytes, rate and time left", async () => {
    await using scene = await openBank();
    const wide = await addBigTable(source, scene);
    await scene.load();
    const CHUNK_MS = 150;
    const [reports, snapshots] = [[], new Map()];
    const slowed = atEachChunk(target, async () => {
      await sleep(CHUNK_MS);
      const held = await source.query(
        "select pid from pg_stat_activity where application_name like '% snapshot'",
      );
      for (const { pid } of held) snapshots.set(pid, (snapshots.get(pid) ?? 0) + 1);
      reports.push((await (await starting).read()).progress);
      return (await countOf(target, wide)) > ROWS * 0.9;
    });
    const starting = scene.move({ connections: 1, cutover: "manual", maxSnapshotAge: "2s" });
    const move = await starting;
    await slowed;

    expect(snapshots.size).toBeGreaterThan(1);
    // Counted in chunks, as a stall can make a snapshot older but cannot make it serve more of them.
    expect(Math.max(...snapshots.values()) * CHUNK_MS).toBeLessThan(2000);
    const midway = reports.find((report) => report?.rows > ROWS / 3);
    expect(Number(midway.bytes)).toBeGreaterThan(10e6);
    expect(Number(midway.totalBytes)).toBeGreaterThan(Number(midway.bytes));
    expect(midway.bytesPerSecond).toBeGreaterThan(0);
    expect(midway.secondsLeft).toBeGreaterThan(0);
    expect(midway.tables.filter(({ done }) => !done)).toMatchObject([
      { table: expect.stringContaining("wide") },
    ]);

    const { progress } = await move.reach("ready");
    expect(progress).toMatchObject({
      bytes: progress.totalBytes,
      waitingFor: "the operator to ask for cutover",
    });
    const blocker = await scene.begin(target, `lock table ${wide} in share mode`);
    await source.query(`update ${wide} set version = 1 where id <= 2000`);
    await move.reach(
      ({ progress }) => progress.lagBytes > 1e6 && progress.waitingFor.includes(`pid ${blocker.pid}`),
    );
    await blocker.query("rollback");
    await move.reach(({ progress }) => progress.lagBytes < 1e6 && progress.changesApplied >= 2000);
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });
});

/** A statement that each phase must send. The check builds indexes too, as a rehearsal. */
const LANDMARKS = {
  prepare: [source, "create publication"],
  copy: [target, CHUNK_DONE],
  index: [target, "CREATE INDEX", CHUNK_DONE],
  "catch-up": [source, /START_REPLICATION/],
  verify: [target, "pg_export_snapshot"],
  cutover: [target, "pg_create_logical_replication_slot"],
};

/** Gives the verb in the phase, and holds the statement back until the move is in the state. */
function askIn(phase, getMove, verb, state) {
  const [{ proxy }, pattern, once] = LANDMARKS[phase];
  const ask = async () => {
    const move = await getMove();
    expect((await move.ask(verb)).phase).toBe(phase);
    await move.reach(state);
  };
  return aimAt(proxy, { pattern, once, when: "before" }, ask);
}

const NO_SESSIONS = "pg_stat_activity where application_name like 'reshard\\_%'";

describe("the operator", () => {
  test("pauses and resumes a move in each phase, and a paused move holds no session", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    await stage.worker.stop();
    // A chunk that is held may still commit, and a second connection would have done the rest meanwhile.
    const move = await scene.move({ connections: 1 });
    expect(await move.ask("pause")).toMatchObject({ state: "paused", phase: "check" });
    await stage.replaceWorker();
    for (const phase of Object.keys(LANDMARKS)) {
      const paused = askIn(phase, () => move, "pause", "paused");
      await move.ask("resume");
      await paused;
      await workload.advance(3);
      for (const node of [source, target]) await untilCount(node, NO_SESSIONS, 0);
      expect(await move.read()).toMatchObject({ state: "paused", phase });
    }
    await move.ask("resume", "switched");

    const paused = source.proxy.on("pg_export_snapshot", { before: () => move.ask("pause", "paused") });
    await move.ask("rollback");
    await paused;
    await workload.advance(3);
    expect(await scene.owners()).toEqual(["pg2", "pg1"]);
    await move.ask("resume", "rolled-back");
    await scene.expectCleanEnd();
  });

  test.each(Object.keys(LANDMARKS))("cancels a move in %s, and nothing of it stays", async (phase) => {
    await using scene = await openBank();
    await scene.load();
    const cancelled = askIn(phase, () => starting, "cancel", "cancelled");
    const starting = scene.move();
    await cancelled;
    await scene.expectCleanEnd();
    expect(await scene.owners()).toEqual(["pg1", "pg1"]);
    expect(await target.query("select to_regnamespace($1) as found", [scene.schema])).toEqual([
      { found: null },
    ]);
  });

  test("gives up a rollback with cleanup, and the new owner stays", async () => {
    await using scene = await openBank();
    await scene.load();
    const move = await scene.move();
    await move.reach("switched");
    const givenUp = source.proxy.on("pg_export_snapshot", { before: () => move.ask("cleanup", "done") });
    await move.ask("rollback");
    await givenUp;
    await scene.expectCleanEnd();
    expect(await scene.owners()).toEqual(["pg2", "pg1"]);
    await expect(source.query(`table ${scene.schema}.accounts`)).rejects.toMatchObject({ code: "RS001" });
  });

  test("gets a remedy for a fatal error, and `resume` goes on with what was copied", async () => {
    await using scene = await openBank();
    await source.query(`create table ${scene.schema}.still as select 1 as id`);
    const workload = await scene.load();
    const move = await scene.move({ cutover: "manual" });
    await move.reach("ready");
    const version = () => target.query(`select xmin::text from ${scene.schema}.still`);
    const before = await version();
    await source.query(`create unlogged table ${scene.schema}.scratch ()`);

    const { error } = await move.reach("failed");
    expect(error).toMatchObject({
      message: expect.stringContaining("scratch"),
      hint: expect.stringContaining("SET LOGGED"),
    });
    await workload.advance();
    await source.query(`alter table ${scene.schema}.scratch set logged`);
    expect((await move.ask("resume", "ready")).error).toBeNull();
    expect(await version()).toEqual(before);
    await move.ask("cutover", "switched");
    await scene.expectCleanEnd();
  });
});

test("SIGTERM hands a move over with no fault, even in the middle of a statement", async () => {
  await using scene = await openBank();
  await scene.load();
  const stopped = target.proxy.on(CHUNK_DONE, {
    async before() {
      expect(await stage.worker.stop("SIGTERM")).toMatchObject({ code: 0 });
    },
  });
  const move = await scene.move({ cutover: "manual" });
  await stopped;
  await stage.replaceWorker();

  expect(await move.reach("ready")).toMatchObject({ attempt: 2, error: null });
  expect(await move.events("retry")).toEqual([]);
  await move.ask("cutover", "switched");
  await scene.expectCleanEnd();
});

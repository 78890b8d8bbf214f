import { leftovers, until } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { outcomeOf } from "../support/judge.ts";
import { countOf, slotsOf, startStage } from "../support/stage.ts";

const stage = await startStage();
const { fleet, source, target, openBank } = stage;
afterAll(() => stage[Symbol.asyncDispose]());

describe("a node that has the shard's name in use", () => {
  test("keeps a schema that appeared after the check, through the failure and the cancel", async () => {
    await using scene = await openBank();
    const theirs = `${scene.schema}.accounts`;
    const appeared = target.proxy.on("reshard.raise_attempt", {
      before: () => target.query(`create schema ${scene.schema}; create table ${theirs} as select 7 as id`),
    });
    const move = await scene.move();
    await appeared;

    expect((await move.reach("failed")).error.message).toContain(scene.schema);
    await move.ask("cancel", "cancelled");
    expect(await target.query(`table ${theirs}`)).toEqual([{ id: 7 }]);
    await scene.expectCleanEnd();
  });

  test("keeps its tombstone through a cancelled move back, and gives it up for a finished one", async () => {
    await using scene = await openBank();
    await scene.load();
    const away = await scene.move({ retain: 0 });
    await away.reach("done");
    const cancelled = await scene.move({ to: "pg1", cutover: "manual" });
    await cancelled.reach("ready");
    await cancelled.ask("cancel", "cancelled");
    expect(await outcomeOf(source, `table ${scene.schema}.accounts`)).toBe("RS001");

    await (await scene.move({ to: "pg1" })).reach("switched");
    expect(await countOf(source, `${scene.schema}.accounts`)).toBe(scene.bank.accounts);
    await scene.expectCleanEnd();
  });
});

describe("cleanup", () => {
  test("comes by itself when `retain` runs out, and not before", async () => {
    await using scene = await openBank();
    await scene.load();
    const move = await scene.move({ retain: "1500ms" });
    const { switchedAt, finishedAt } = await move.reach("done");
    expect(new Date(finishedAt) - new Date(switchedAt)).toBeGreaterThanOrEqual(1500);
    await scene.expectCleanEnd();
  });

  test.each([
    [
      "has a new table in it",
      (old) => `create table ${old}.outsider as select 1`,
      (old) => `table ${old}.outsider`,
    ],
    [
      "a view depends on",
      (old) => `create view public.outsider as table ${old}.accounts`,
      () => "view public.outsider",
    ],
  ])("drops nothing of an old copy that %s, until that is gone", async (_, make, outsider) => {
    await using scene = await openBank();
    const move = await scene.move();
    await move.reach("switched");
    const old = move.retired;
    await source.query(`set local reshard.internal = on; ${make(old)}`);

    const { error } = await move.ask("cleanup", "failed");
    expect(error).toMatchObject({ code: "copy-in-use", message: expect.stringContaining("outsider") });
    expect(await countOf(source, `${old}.accounts`)).toBe(scene.bank.accounts);
    expect(await leftovers(target)).toEqual([]);
    await source.query(`set local reshard.internal = on; drop ${outsider(old)}`);
    await move.ask("resume", "done");
    await scene.expectCleanEnd();
  });

  test("keeps the old copy if the new owner does not say that it owns the shard", async () => {
    await using scene = await openBank();
    const move = await scene.move();
    await move.reach("switched");
    const setOwned = (owned) =>
      target.query("update reshard.ownership set owned = $1 where keyspace = $2", [
        owned,
        scene.bank.keyspace,
      ]);
    await until(async () => (await slotsOf(target))[0]?.active);
    await setOwned(false);

    await move.ask("cleanup", "failed");
    expect(await countOf(source, `${move.retired}.accounts`)).toBe(scene.bank.accounts);
    await setOwned(true);
    await move.ask("resume", "done");
    await scene.expectCleanEnd();
  });

  test("waits for a transaction that reads the old copy, and says so", async () => {
    await using scene = await openBank();
    const reader = await scene.begin(source);
    const move = await scene.move();
    await move.reach("switched");
    await reader.query(`table ${move.retired}.accounts`);
    await move.ask("cleanup");
    await move.waitsFor("still use the old copy");
    await reader.query("commit");
    await scene.expectCleanEnd();
  });

  test.each(["ready", "paused"])(
    "of a move cancelled while %s relieves the source though the target is down",
    async (state) => {
      await using scene = await openBank();
      const workload = await scene.load();
      const move = await scene.move({ cutover: "manual" });
      await move.reach("ready");
      if (state === "paused") await move.ask("pause", "paused");
      await target.server.stop({ immediate: true });
      await move.ask("cancel");

      await expect.poll(() => leftovers(source)).toEqual([]);
      await workload.advance();
      await move.reach(({ error }) => error?.code === "node-unreachable");
      await target.server.start();
      await move.reach("cancelled");
      await scene.expectCleanEnd();
    },
  );
});

describe("a process that wakes after it was deposed", () => {
  test("cannot commit the cutover that it was in, though the move has since been cancelled", async () => {
    await using scene = await openBank();
    const workload = await scene.load();
    const sleeper = stage.worker;
    const frozen = aimAt(source.proxy, stepNamed("last check for DDL"), () => sleeper.signal("SIGSTOP"));
    const move = await scene.move({ maxPauseMs: 30_000 });
    await frozen;
    await until(async () => (await move.events("settled")).length);
    await move.ask("cancel");
    stage.worker = await fleet.startWorker();
    await move.reach("cancelled");

    const seen = sleeper.logs().length;
    sleeper.signal("SIGCONT");
    await until(() => sleeper.logs().slice(seen).includes("attempt failed"));
    await workload.advance();
    expect(await sleeper.stop()).toMatchObject({ code: 0 });
    expect(await scene.owners()).toEqual(["pg1", "pg1"]);
    await scene.expectCleanEnd();
  });

  test("cannot open the target as the orchestrator was about to, though the move has since been rolled back", async () => {
    await using scene = await openBank();
    const workload = await scene.load({ routed: 0, deadlineMs: 120_000 });
    const sleeper = fleet.orchestrator;
    const frozen = Promise.withResolvers();
    aimAt(source.proxy, stepNamed("committed"), () => {
      // It has the source's answer, and has yet to reach the target.
      frozen.resolve(
        source.proxy.on("reshard.exhaust_sequences", { replied: () => sleeper.signal("SIGSTOP") }),
      );
      return stage.worker.stop("SIGKILL");
    }).catch(frozen.reject);
    const move = await scene.move();
    await frozen.promise;
    await Promise.all([fleet.startOrchestrator(), stage.replaceWorker()]);
    await move.reach("switched");
    await move.ask("rollback", "rolled-back");

    sleeper.signal("SIGCONT");
    await sleeper.waitForLog(/cutover-recovery.* failed/);
    await workload.advance();
    expect(await sleeper.stop()).toMatchObject({ code: 0 });
    expect(await outcomeOf(target, `table ${scene.schema}.accounts`)).toBe("RS001");
    expect(await scene.owners()).toEqual(["pg1", "pg1"]);
    await scene.expectCleanEnd();
  });
});

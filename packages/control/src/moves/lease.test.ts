import { once } from "node:events";
import { until } from "@reshard/testkit";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { openFixture, problem } from "../../test/fixture.ts";

const fixture = await openFixture();
const { control } = fixture;
afterAll(() => fixture[Symbol.asyncDispose]());

async function take(id) {
  const lease = await until(() => control.moves.take(id), { intervalMs: 5 });
  onTestFinished(() => lease.release());
  return lease;
}

async function start() {
  const id = await fixture.newMove();
  return { id, lease: await take(id) };
}

test("only one of many rivals gets a move", async () => {
  const id = await fixture.newMove();
  const leases = (await Promise.all(Array.from({ length: 6 }, () => control.moves.take(id)))).filter(Boolean);
  expect(leases).toHaveLength(1);
  expect(await fixture.row(id)).toMatchObject({ attempt: 1, state: "running" });
  await leases[0].release();
  await leases[0].release();
  expect((await take(id)).move.attempt).toBe(2);
});

test("a deposed holder is told, and can write nothing", async () => {
  const { id, lease } = await start();
  const lost = once(lease.lost, "abort");
  await fixture.database.query("update reshard_control.moves set attempt = 2 where id = $1", [id]);
  await expect(lease.publishSwitch("forward", 1)).rejects.toMatchObject({ code: "deposed" });
  await lost;
  await expect(lease.ledger.add([{ node: "a", kind: "slot", name: "x" }])).rejects.toMatchObject({
    code: "deposed",
  });
  expect((await fixture.row(id)).switched_at).toBeNull();
});

test("a holder whose renewals get no answer gives up within the lease", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { id, lease } = await start();
  const blocker = await fixture.database.connect();
  onTestFinished(() => blocker.end());
  await blocker.query(`begin; select from reshard_control.moves where id = '${id}' for update`);
  const entering = lease.enter("copy");
  const waiting = "select from pg_stat_activity where $1 = any(pg_blocking_pids(pid))";
  await until(async () => (await fixture.database.query(waiting, [blocker.processID])).length);
  vi.advanceTimersByTime(5000);
  expect(lease.lost.aborted).toBe(true);
  await expect(entering).rejects.toMatchObject({ code: "deposed" });
});

test("a shard is in one unfinished move, and is free again when that ends", async () => {
  const results = await Promise.allSettled([fixture.newMove(31), fixture.newMove(31)]);
  const made = results.filter(({ status }) => status === "fulfilled");
  expect(made).toHaveLength(1);
  await expect(fixture.newMove(31)).rejects.toMatchObject({ code: "shard-moving" });
  const lease = await take(made[0].value);
  await lease.finish("cancelled");
  expect(lease.lost.aborted).toBe(false);
  expect(await control.moves.take(made[0].value)).toBeNull();
  await fixture.newMove(31);
});

test("each commit point makes one map version, however often it is published", async () => {
  const { id, lease } = await start();
  const shard = lease.move.shards[0].id;
  const { version } = await control.keyspaces.map("app");
  await lease.publishSwitch("forward", 4.5);
  await control.moves.command(id, "rollback");
  expect(await lease.beginCutover("backward")).toBe(true);
  await lease.publishSwitch("forward", 9);
  expect(await fixture.row(id)).toMatchObject({ in_doubt: true, pause_ms: 4.5 });
  await lease.publishSwitch("backward", 3);
  await lease.publishSwitch("backward", 3);

  const at = async (offset) => (await control.keyspaces.map("app", version + offset)).shards[shard];
  expect([await at(0), await at(1), await at(2)].map(({ node, epoch }) => node + epoch)).toEqual([
    "a1",
    "b2",
    "a3",
  ]);
  await expect(at(3)).rejects.toMatchObject({ code: "unknown-version" });
  expect(
    await fixture.database.query("select from reshard_control.placements where version > $1", [version]),
  ).toHaveLength(2);
});

test("a cancel either stops the cutover from beginning or is judged by its outcome", async () => {
  const early = await start();
  await control.moves.command(early.id, "cancel");
  expect(await early.lease.beginCutover("forward")).toBe(false);

  const aborted = await start();
  await aborted.lease.beginCutover("forward");
  await expect(control.moves.command(aborted.id, "cancel")).rejects.toMatchObject({
    code: "cutover-in-doubt",
  });
  const [accepted] = await Promise.all([
    control.moves.command(aborted.id, "cancel"),
    aborted.lease.endCutover(),
  ]);
  expect(accepted.goal).toBe("cancel");

  const committed = await start();
  await committed.lease.beginCutover("forward");
  const [refused] = await Promise.allSettled([
    control.moves.command(committed.id, "cancel"),
    committed.lease.publishSwitch("forward", 1),
  ]);
  expect(refused.reason.code).toBe("wrong-state");
});

test("a paused move waits for resume, and a pause that was withdrawn stops nothing", async () => {
  const { id, lease } = await start();
  const told = new Promise((resolve) => lease.onChange(() => lease.move.pauseRequested && resolve()));
  await control.moves.command(id, "pause");
  await told;
  await lease.suspend();
  expect((await fixture.row(id)).state).toBe("paused");
  expect(await control.moves.take(id)).toBeNull();

  await control.moves.command(id, "resume");
  const next = await take(id);
  await control.moves.command(id, "pause");
  await control.moves.command(id, "resume");
  await next.suspend();
  expect((await fixture.row(id)).state).toBe("running");
});

test("a failed move waits for the operator, unless it is in doubt or was cancelled meanwhile", async () => {
  const failed = await start();
  await failed.lease.fail(
    Object.assign(new Error(problem.message), { code: problem.code, hint: problem.hint }),
  );
  expect(await fixture.row(failed.id)).toMatchObject({ state: "failed", error: problem });
  expect(await control.moves.take(failed.id)).toBeNull();

  const doubtful = await start();
  await doubtful.lease.beginCutover("forward");
  await doubtful.lease.fail(problem);
  expect((await take(doubtful.id)).move.inDoubt).toBe(true);

  const cancelled = await start();
  await control.moves.command(cancelled.id, "cancel");
  await cancelled.lease.fail(problem);
  expect((await take(cancelled.id)).move).toMatchObject({ state: "running", goal: "cancel" });
});

test("passing faults back off for longer and longer", async () => {
  const id = await fixture.newMove();
  const startedAt = performance.now();
  for (let round = 0; round < 3; round++) await (await take(id)).retryLater(problem);
  await take(id);
  expect(performance.now() - startedAt).toBeGreaterThan(100 + 200 + 400);
  expect(
    await fixture.database.query("select from reshard_control.events where move = $1 and kind = 'retry'", [
      id,
    ]),
  ).toHaveLength(1);
});

test("the ledger keeps an entry's first detail, and its order, across attempts", async () => {
  const { id, lease } = await start();
  const entries = ["z", "123", "a"].map((name) => ({ node: "a", kind: "fence", name, detail: name }));
  await lease.ledger.add(entries);
  await lease.release();
  const next = await take(id);
  await next.ledger.add([{ ...entries[0], detail: "changed" }]);
  await next.ledger.remove(entries[2]);
  expect(await next.ledger.list()).toEqual(entries.slice(0, 2));
});

import { once } from "node:events";
import { afterAll, expect, test } from "vitest";
import { openFixture } from "../test/fixture.ts";
import { openControl } from "./index.ts";

const fixture = await openFixture();
const { control } = fixture;
const other = await openControl(fixture.settings);
afterAll(async () => {
  await other.close();
  await fixture[Symbol.asyncDispose]();
});

const layout = { on: "keyspace app", purpose: "a change of layout" };
const move = { on: "keyspace app", purpose: "the start of a move" };
const nothing = async () => "granted";

test.each([
  ["the same process", control],
  ["another process", other],
])("a wait in %s ends with an error that says what holds the lock", async (_, waiter) => {
  await control.locks.hold(layout, async () => {
    await expect(waiter.locks.hold({ ...move, waitMs: 50 }, nothing)).rejects.toMatchObject({
      code: "lock-timeout",
      message: expect.stringMatching(/keyspace app is held for a change of layout \(pid \d+/),
    });
  });
  expect(await waiter.locks.hold(move, nothing)).toBe("granted");
});

test("many waiters take turns, use up no connections, and hold up no other lock", async () => {
  let [inside, most] = [0, 0];
  const visit = async () => {
    most = Math.max(most, ++inside);
    await control.ping();
    inside--;
  };
  const { waiters } = await control.locks.hold(layout, async () => {
    const waiters = Array.from({ length: 40 }, (_, n) => (n % 2 ? control : other).locks.hold(move, visit));
    for (const each of [control, other]) await each.exclusively(() => each.nodes.list());
    const sessions =
      "select from pg_stat_activity where datname = current_database() and application_name = $1";
    expect(await fixture.database.query(sessions, ["reshard locks"])).toHaveLength(2);
    expect(most).toBe(0);
    return { waiters };
  });
  await Promise.all(waiters);
  expect(most).toBe(1);
});

test("shared holders admit each other, and no exclusive one", async () => {
  const shared = { on: "node a", purpose: "a keyspace's registration", shared: true, waitMs: 0 };
  const removal = { on: "node a", purpose: "a node's removal", waitMs: 0 };
  await control.locks.hold(shared, async () => {
    for (const { locks } of [control, other]) {
      expect(await locks.hold(shared, nothing)).toBe("granted");
      await expect(locks.hold(removal, nothing)).rejects.toMatchObject({ code: "lock-timeout" });
    }
  });
  expect(await other.locks.hold(removal, nothing)).toBe("granted");
});

test.each([
  ["the same process", control],
  ["another process", other],
])("a claim in %s has a slow holder give way, but not another claim", async (_, { locks }) => {
  const claim = { on: "keyspace app", purpose: "a claim" };
  const { claimed } = await control.locks.hold(layout, async (signal) => {
    const claimed = locks.hold(claim, nothing);
    await once(signal, "abort");
    expect(signal.reason).toMatchObject({ code: "interrupted", message: expect.stringContaining("layout") });
    return { claimed };
  });
  expect(await claimed).toBe("granted");

  await control.locks.hold(claim, async (signal) => {
    await expect(locks.hold({ ...claim, waitMs: 300 }, nothing)).rejects.toMatchObject({
      code: "lock-timeout",
    });
    expect(signal.aborted).toBe(false);
  });
});

test("an unlock is announced to other processes", async () => {
  const heard = Promise.withResolvers();
  await other.locks.hold(move, nothing);
  await control.locks.hold(layout, async () => {
    await other.locks.holders([]);
    other.changes.on(["unlocked"], layout.on, heard.resolve);
  });
  await heard.promise;
});

test("a wait ends when its signal aborts", async () => {
  await control.locks.hold(layout, async () => {
    const waiting = other.locks.hold({ ...move, signal: AbortSignal.timeout(50) }, nothing);
    await expect(waiting).rejects.toMatchObject({ name: "TimeoutError" });
  });
});

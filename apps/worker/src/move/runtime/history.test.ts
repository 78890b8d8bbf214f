import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { History } from "./history.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => void vi.useRealTimers());

/** Each attempt has only what the one before it stored, as if each had a worker of its own. */
function attempts(count, run) {
  let stored = null;
  return Array.from({ length: count }, (_, i) => {
    const history = new History(stored);
    const verdict = run(history, i);
    stored = JSON.parse(JSON.stringify(history.failures));
    return verdict;
  });
}

function cutShort(history, { phase = "copy", bytes = 0, ms = 1000, current = false }) {
  history.enter(phase);
  if (current) history.markCurrent();
  vi.advanceTimersByTime(ms);
  history.creditProgress(bytes);
  return history.countAttempt();
}

test("attempts that get no further are shown, and then stopped", () => {
  const quick = attempts(100, (history, i) => cutShort(history, { bytes: i % 2 ? 10 : 50 }));
  expect([quick.indexOf("warn"), quick.indexOf("stop")]).toEqual([9, 99]);
  expect(attempts(10, (history) => cutShort(history, { ms: 3_600_000 })).indexOf("stop")).toBe(9);
  expect(attempts(10, (history) => cutShort(history, { phase: "cutover", current: true })).at(-1)).toBe(
    "warn",
  );
});

test("a copy that advances, or that is current each time, is never stopped", () => {
  const advancing = attempts(200, (history, i) => cutShort(history, { bytes: i + 1, ms: 60_000 }));
  const current = attempts(200, (history) => cutShort(history, { phase: "verify", current: true }));
  expect(new Set([...advancing, ...current])).toEqual(new Set(["retry"]));
});

test("a new schema gets new tries, but not for a lost slot, however slow the attempts", () => {
  const striking = (code) =>
    attempts(4, (history, i) => {
      history.fingerprint = `schema ${i}`;
      cutShort(history, { ms: 86_400_000 });
      return history.strikesOut({ code });
    }).at(-1);
  expect([striking("statement-failed"), striking("slot-lost")]).toEqual([false, true]);
});

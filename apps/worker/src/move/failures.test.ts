import { connect } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { createDatabase } from "@reshard/testkit";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { classify, FailureCounts } from "./failures.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => void vi.useRealTimers());

/** Each attempt has only what the one before it stored, as if each had a worker of its own. */
function attempts(count, run) {
  let stored = null;
  return Array.from({ length: count }, (_, i) => {
    const failureCounts = new FailureCounts(stored);
    const verdict = run(failureCounts, i);
    stored = JSON.parse(JSON.stringify(failureCounts.failures));
    return verdict;
  });
}

function cutShort(failureCounts, { phase = "copy", bytes = 0, ms = 1000, current = false }) {
  failureCounts.enter(phase);
  if (current) failureCounts.markCurrent();
  vi.advanceTimersByTime(ms);
  failureCounts.creditProgress(bytes);
  return failureCounts.countAttempt();
}

test("attempts that get no further are shown, and then stopped", () => {
  const quick = attempts(100, (failureCounts, i) => cutShort(failureCounts, { bytes: i % 2 ? 10 : 50 }));
  expect([quick.indexOf("warn"), quick.indexOf("stop")]).toEqual([9, 99]);
  expect(attempts(10, (failureCounts) => cutShort(failureCounts, { ms: 3_600_000 })).indexOf("stop")).toBe(9);
  expect(
    attempts(10, (failureCounts) => cutShort(failureCounts, { phase: "cutover", current: true })).at(-1),
  ).toBe("warn");
});

test("a copy that advances, or that is current each time, is never stopped", () => {
  const advancing = attempts(200, (failureCounts, i) =>
    cutShort(failureCounts, { bytes: i + 1, ms: 60_000 }),
  );
  const current = attempts(200, (failureCounts) =>
    cutShort(failureCounts, { phase: "verify", current: true }),
  );
  expect(new Set([...advancing, ...current])).toEqual(new Set(["retry"]));
});

test("a new schema gets new tries, but not for a lost slot, however slow the attempts", () => {
  const isStopped = (code) =>
    attempts(4, (failureCounts, i) => {
      failureCounts.fingerprint = `schema ${i}`;
      cutShort(failureCounts, { ms: 86_400_000 });
      return failureCounts.isOutOfRetries({ code });
    }).at(-1);
  expect([isStopped("statement-failed"), isStopped("slot-lost")]).toEqual([false, true]);
});

test.each([
  new TypeError("Cannot read properties of undefined (reading 'connection')"),
  new ReferenceError("socket is not defined"),
  new Error("No row came back from: select current_setting('deadlock_timeout')"),
  Object.assign(new TypeError('The "timeout" argument must be a number'), { code: "ERR_INVALID_ARG_TYPE" }),
])("a programming error is a bug whatever its message: %s", (error) => {
  expect(classify(error)).toMatchObject({ severity: "retryable", error: { code: "internal" } });
});

test("what the driver throws for a lost or silent connection is transient", async () => {
  await using database = await createDatabase();
  const failure = async (act) => {
    const client = await connect(
      { name: "pg1", url: database.url },
      { signal: new AbortController().signal },
    );
    const error = await act(client, client.connection.stream).catch((thrown) => thrown);
    client.connection.stream.destroy();
    return error;
  };
  const during = (cut) =>
    failure((client, socket) => Promise.all([client.query("select pg_sleep(1)"), cut(socket)]));
  const errors = await Promise.all([
    during((socket) => socket.destroy()),
    during((socket) => socket.destroy(Object.assign(new Error("read"), { code: "ECONNRESET" }))),
    failure((client) => client.query("select pg_terminate_backend(pg_backend_pid())")),
    failure((client) => client.query({ text: "select pg_sleep(1)", query_timeout: 1 })),
    failure((client) => client.end().then(() => client.query("select"))),
    failure(async (client, socket) => {
      await new Promise((resolve) => client.once("error", resolve) && socket.destroy());
      return client.query("select");
    }),
  ]);
  for (const error of errors) expect(classify(error).severity, error.message).toBe("transient");
});

test("a move waits out an outage, but not a fault that only the operator can remove", () => {
  const severities = (...codes) => codes.map((code) => classify(new ReshardError(code, "")).severity);
  expect(severities("node-unreachable", "stale-primary", "tables-differ")).toEqual(Array(3).fill("outage"));
  expect(severities("connection-lost", "refreshing")).toEqual(["transient", "transient"]);
  expect(severities("slot-lost", "node-login-refused")).toEqual(["fatal", "fatal"]);
});

import { expect, test, vi } from "vitest";
import { retry } from "./retry.ts";

const reset = () => Object.assign(new Error("read"), { code: "ECONNRESET" });
const quickly = { firstDelayMs: 1, maxDelayMs: 2 };

test("a transient error is retried until a try succeeds", async () => {
  const onRetry = vi.fn();
  const attempt = async (tryNumber) => (tryNumber < 3 ? Promise.reject(reset()) : tryNumber);
  expect(await retry(attempt, { ...quickly, tries: 5, onRetry })).toBe(3);
  expect(onRetry.mock.calls.map(([, failedTries]) => failedTries)).toEqual([1, 2]);
});

test.each([
  ["any other error", new Error("no"), { tries: 5 }, 1],
  ["the last of the tries", reset(), { tries: 3 }, 3],
  ["an error with no time left", reset(), { timeoutMs: 0 }, 1],
])("%s is thrown as it is", async (_name, error, bound, calls) => {
  const attempt = vi.fn(() => Promise.reject(error));
  await expect(retry(attempt, { ...quickly, ...bound })).rejects.toBe(error);
  expect(attempt).toHaveBeenCalledTimes(calls);
});

test("the signal ends a backoff, but does not discard the result of a try", async () => {
  const failing = retry(() => Promise.reject(reset()), {
    signal: AbortSignal.timeout(5),
    firstDelayMs: 60_000,
    maxDelayMs: 60_000,
  });
  await expect(failing).rejects.toMatchObject({ name: "TimeoutError" });

  const controller = new AbortController();
  expect(await retry(async () => controller.abort() ?? "done", { signal: controller.signal })).toBe("done");
});

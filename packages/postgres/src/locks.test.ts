import { expect, test } from "vitest";
import { outlastUntil } from "./locks.ts";

const holder = { id: "3/7", pid: 42 };

test("a bounded wait ends with the holders that it found first, whoever came later", async () => {
  const readings = [[holder], [holder], [{ id: "4/1", pid: 43 }]];
  expect(await outlastUntil(async () => readings.shift(), AbortSignal.timeout(60_000))).toBeNull();
});

test("a bounded wait names the holder that outlasts it", async () => {
  expect(await outlastUntil(async () => [holder], AbortSignal.timeout(20))).toBe("the transaction of pid 42");
});

test("a reading that fails is never taken for the holders' end", async () => {
  const fail = () => Promise.reject(new Error("connection lost"));
  await expect(outlastUntil(fail, AbortSignal.timeout(60_000))).rejects.toThrow("connection lost");
  expect(await outlastUntil(fail, AbortSignal.abort())).toBe("other transactions");
});

import { setTimeout as sleep } from "node:timers/promises";

export interface UntilOptions {
  /** Names the condition in the timeout's message. */
  what?: string;
  timeoutMs?: number;
  intervalMs?: number;
}

type Falsy = false | null | undefined | 0 | "";

/** Polls until the condition gives a truthy value, and returns it. An error that it throws ends the wait. */
export async function until<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  { what = String(condition), timeoutMs = 30_000, intervalMs = 20 }: UntilOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutMs} ms in vain for ${what}`);
    await sleep(intervalMs);
  }
}

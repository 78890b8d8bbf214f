import { setTimeout as sleep } from "node:timers/promises";

export interface UntilOptions {
  /** Names the condition in the timeout's message. */
  what?: string;
  timeoutMs?: number;
  /** By default it grows with the wait, as polling takes CPU from what is waited for. */
  intervalMs?: number;
}

/** Bounds a wait so that a hang is reported. It is no claim about speed, so it allows for a very busy machine. */
export const DEFAULT_TIMEOUT_MS = 120_000;

type Falsy = false | null | undefined | 0 | "";

/** Polls until the condition gives a truthy value, and returns it. An error that it throws ends the wait. */
export async function until<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  { what = String(condition), timeoutMs = DEFAULT_TIMEOUT_MS, intervalMs }: UntilOptions = {},
): Promise<T> {
  const started = performance.now();
  for (;;) {
    const value = await condition();
    if (value) return value;
    const waitedMs = performance.now() - started;
    if (waitedMs > timeoutMs) throw new Error(`Waited ${timeoutMs} ms in vain for ${what}`);
    await sleep(intervalMs ?? Math.min(20 + waitedMs / 5, 200));
  }
}

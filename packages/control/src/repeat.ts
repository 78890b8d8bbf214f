import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, stackOfBug } from "@reshard/postgres";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { Watch } from "./changes.ts";

export interface Closable {
  close(): Promise<void>;
}

/** Notifications wake the loops. They also run this often, for a change that was made with triggers disabled. */
export const SWEEP_MS = 30_000;
export const RETRY_MS = 250;
/** Lets a burst of notifications lead to one more step, and not to many. */
const MIN_INTERVAL_MS = 10;

const recentlyLogged = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

/** Logs that `name` failed. A fault that stays the same is logged once a minute. */
export function logRetry(log: Logger, name: string, error: unknown): void {
  const reason = messageOf(error);
  if (recentlyLogged.has(`${name} ${reason}`)) return;
  recentlyLogged.set(`${name} ${reason}`, true);
  log.warn({ reason, stack: stackOfBug(error) }, `${name} failed and will try again`);
}

/** Runs `step` until closed, with `intervalMs` between the end of one and the start of the next. */
export function repeat(
  name: string,
  intervalMs: number,
  log: Logger,
  step: (signal: AbortSignal) => Promise<void>,
): Closable {
  const stop = new AbortController();
  const { signal } = stop;
  const done = (async () => {
    while (!signal.aborted) {
      await step(signal).catch((error) => signal.aborted || logRetry(log, name, error));
      await sleep(intervalMs, undefined, { signal }).catch(() => {});
    }
  })();
  return {
    close() {
      stop.abort();
      return done;
    },
  };
}

/** Runs `step` now and after each change, until closed. It may return the milliseconds after which to run it anyway. */
export function follow(
  name: string,
  watch: Watch,
  log: Logger,
  step: (signal: AbortSignal) => Promise<number | undefined>,
): Closable {
  let timeoutMs = 0;
  const loop = repeat(name, MIN_INTERVAL_MS, log, async (signal) => {
    await watch.next(signal, timeoutMs);
    timeoutMs = RETRY_MS;
    if (!signal.aborted) timeoutMs = Math.min((await step(signal)) ?? SWEEP_MS, SWEEP_MS);
  });
  return { close: () => loop.close().finally(() => watch[Symbol.dispose]()) };
}

/** Callers that ask under one key while an answer is on its way all get that answer. */
export function sharing<T>(): (key: string, ask: () => Promise<T>) => Promise<T> {
  const underWay = new Map<string, Promise<T>>();
  return (key, ask) => {
    const answer = underWay.get(key) ?? ask().finally(() => underWay.delete(key));
    underWay.set(key, answer);
    return answer;
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import { driverError, stackOfBug } from "@reshard/postgres";
import type { Logger } from "pino";

export interface Closable {
  close(): Promise<void>;
}

/** Runs `step` until closed, resting in between. A fault that stays the same is logged once a minute. */
export function repeat(
  name: string,
  restMs: number,
  log: Logger,
  step: (signal: AbortSignal) => Promise<void>,
): Closable {
  const stop = new AbortController();
  const { signal } = stop;
  const done = (async () => {
    let last: { reason: string; at: number; loggedAt: number } | undefined;
    while (!signal.aborted) {
      try {
        await step(signal);
      } catch (error) {
        const { message, code } = driverError(error);
        const reason = message || String(code);
        const same = last?.reason === reason && performance.now() - last.at < restMs + 10_000;
        const loggedAt =
          same && last && performance.now() - last.loggedAt < 60_000 ? last.loggedAt : undefined;
        if (loggedAt === undefined && !signal.aborted)
          log.warn({ reason, stack: stackOfBug(error) }, `${name} failed and will try again`);
        last = { reason, at: performance.now(), loggedAt: loggedAt ?? performance.now() };
      }
      await sleep(restMs, undefined, { signal }).catch(() => {});
    }
  })();
  return {
    close() {
      stop.abort();
      return done;
    },
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Closable } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";

export { Tasks } from "@reshard/control";

export const rest = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** Whether work did not begin because another holds its lock. */
export const isLocked = (error: unknown): boolean =>
  error instanceof ReshardError && error.code === "lock-timeout";

/** Closes the loops together, and then what they were using. */
export function together(loops: Closable[], last?: Closable): Closable {
  return {
    async close() {
      await Promise.all(loops.map((loop) => loop.close()));
      await last?.close();
    },
  };
}

import { setTimeout } from "node:timers/promises";

/** Sleeps, or throws the signal's own reason. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Runs `step` after each rest until the signal fires, and rejects with the first fault before that. */
export async function every(restMs: number, signal: AbortSignal, step: () => Promise<void>): Promise<void> {
  try {
    for (;;) {
      await sleep(restMs, signal);
      await step();
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** Stops waiting for `work` after `ms`, with the error that `late` makes. */
export async function within<T>(ms: number, work: Promise<T>, late: () => unknown): Promise<T> {
  const { promise, reject } = Promise.withResolvers<never>();
  using _timer = globalThis.setTimeout(() => reject(late()), ms);
  return await Promise.race([work, promise]);
}

/** Lets tasks wait for a condition on some state whose keeper rings after each change. */
export class Bell {
  readonly #signal: AbortSignal;
  #next: PromiseWithResolvers<void> | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.ring(), { once: true });
  }

  ring(): void {
    this.#next?.resolve();
    this.#next = undefined;
  }

  async until(condition: () => boolean): Promise<void> {
    for (;;) {
      this.#signal.throwIfAborted();
      if (condition()) return;
      this.#next ??= Promise.withResolvers();
      await this.#next.promise;
    }
  }
}

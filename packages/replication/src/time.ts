import { setTimeout } from "node:timers/promises";

/** Sleeps, or throws the signal's own reason. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Runs `step` again and again, `intervalMs` apart, until the signal fires. Rejects if a step fails before that. */
export async function every(
  intervalMs: number,
  signal: AbortSignal,
  step: () => Promise<void>,
): Promise<void> {
  try {
    for (;;) {
      await sleep(intervalMs, signal);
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

/** A condition variable: whoever changes the state calls `notify`, and each waiter then tests its condition again. */
export class Condition {
  readonly #signal: AbortSignal;
  #next: PromiseWithResolvers<void> | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.notify(), { once: true });
  }

  notify(): void {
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

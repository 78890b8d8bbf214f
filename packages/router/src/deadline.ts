import { setTimeout as sleep } from "node:timers/promises";

/** The time that one call has left, and the backoff between its tries. */
export class Deadline {
  readonly #end: number;
  #delay = 1;

  constructor(ms: number) {
    this.#end = performance.now() + ms;
  }

  get left(): number {
    return Math.max(0, Math.ceil(this.#end - performance.now()));
  }

  /** Grows slowly, because a handover takes a few milliseconds and any overshoot adds to the pause. */
  async backOff(): Promise<void> {
    await sleep(Math.min(this.#delay * (0.5 + Math.random()), this.left));
    this.#delay = Math.min(this.#delay * 1.4, 100);
  }

  /** Stops waiting for `work` when the time is up. The work itself goes on. */
  within<T>(work: Promise<T>, waitingFor: string): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`Timed out waiting for ${waitingFor}`)), this.left);
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}

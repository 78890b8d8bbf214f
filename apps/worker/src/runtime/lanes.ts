import type { Leg } from "./leg.ts";
import { Bell } from "./time.ts";

/** Runs tasks side by side, as many as the move's `connections` are at each moment. */
export class Lanes {
  readonly #leg: Leg;
  readonly #bell: Bell;
  readonly #unsubscribe: () => void;
  #running = 0;
  #fault: { error: unknown } | undefined;

  constructor(leg: Leg) {
    this.#leg = leg;
    this.#bell = new Bell(leg.signal);
    this.#unsubscribe = leg.lease.onChange(() => this.#bell.ring());
  }

  get hasFailed(): boolean {
    return this.#fault !== undefined;
  }

  add(task: Promise<unknown>): void {
    this.#running++;
    void task
      .catch((error) => {
        this.#fault ??= { error };
      })
      .then(() => {
        this.#running--;
        this.#bell.ring();
      });
  }

  vacancy(): Promise<void> {
    return this.#until(() => this.#running < this.#leg.move.options.connections);
  }

  finish(): Promise<void> {
    return this.#until(() => this.#running === 0);
  }

  [Symbol.dispose](): void {
    this.#unsubscribe();
  }

  async #until(condition: () => boolean): Promise<void> {
    await this.#bell.until(() => this.hasFailed || condition());
    if (this.#fault) throw this.#fault.error;
  }
}

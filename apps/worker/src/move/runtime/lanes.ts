import type { Stream } from "./stream.ts";
import { Bell } from "./time.ts";

/** Runs tasks side by side, as many as the move's `connections` are at each moment. */
export class Lanes {
  readonly #stream: Stream;
  readonly #bell: Bell;
  readonly #unsubscribe: () => void;
  #running = 0;
  #fault: { error: unknown } | undefined;

  constructor(stream: Stream) {
    this.#stream = stream;
    this.#bell = new Bell(stream.signal);
    this.#unsubscribe = stream.lease.onChange(() => this.#bell.ring());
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
    return this.#until(() => this.#running < this.#stream.move.options.connections);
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

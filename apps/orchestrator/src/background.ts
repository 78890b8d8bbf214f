import type { Closable } from "@reshard/control";

/** Background tasks, at most one under each key, so that one that waits for a node holds up no other. */
export class Tasks implements Closable {
  readonly #running = new Map<string, Promise<unknown>>();

  has(key: string): boolean {
    return this.#running.has(key);
  }

  /** Does nothing while the key's last task runs. */
  spawn(key: string, task: () => Promise<unknown>, failed: (error: unknown) => unknown): void {
    if (this.has(key)) return;
    const ended = task()
      .catch(failed)
      .finally(() => this.#running.delete(key));
    this.#running.set(key, ended);
  }

  /** Waits for those that run. Close the loops that spawn them first. */
  async close(): Promise<void> {
    await Promise.all(this.#running.values());
  }
}

/** Closes the loops together, and then what they were using. */
export function together(loops: Closable[], last?: Closable): Closable {
  return {
    async close() {
      await Promise.all(loops.map((loop) => loop.close()));
      await last?.close();
    },
  };
}

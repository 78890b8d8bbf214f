import { setTimeout as sleep } from "node:timers/promises";
import type { Closable } from "./repeat.ts";

const STAGGER_MS = 2000;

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

  /** Like `spawn`, and waits a while for the task. Quick ones then run one at a time, and a slow one is left behind. */
  async stagger(...[key, task, failed]: Parameters<Tasks["spawn"]>): Promise<void> {
    if (this.has(key)) return;
    this.spawn(key, task, failed);
    await Promise.race([this.#running.get(key), sleep(STAGGER_MS, undefined, { ref: false })]);
  }

  /** Waits for those that run. Close the loops that spawn them first. */
  async close(): Promise<void> {
    await Promise.all(this.#running.values());
  }
}

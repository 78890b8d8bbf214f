import { dropOrigins, hasConsumers, makeOrigin, maySetOrigin, resetOrigin, setOrigin } from "@reshard/node";
import pLimit from "p-limit";
import type pg from "pg";
import { sleep } from "../time.ts";
import type { Supervisor } from "./supervisor.ts";

/** So many free origins are left for the operator's subscriptions, unless a change feed needs our writes marked. */
const SPARE = 2;
const POLL_MS = 200;

interface Node {
  name: string;
  guard: string;
  prefix: string;
  supervisor: Supervisor;
}

/**
 * The replication origins that mark an attempt's writes on one node, so that the operator's change feeds can skip
 * them. An origin serves one session at a time.
 */
export class Origins {
  readonly #node: Node;
  readonly #idle: string[] = [];
  readonly #oneAtATime = pLimit(1);
  #permitted: Promise<boolean> | undefined;
  #made = 0;
  #kept = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  async during<T>(client: pg.Client, work: () => Promise<T>): Promise<T> {
    const name = await this.#take(client);
    if (name === null) return work();
    try {
      const result = await work();
      await resetOrigin(client);
      return result;
    } finally {
      this.#idle.push(name);
    }
  }

  /** Marks a session for its whole life. The server has few origins, so those that the copy used are given back. */
  async keep(client: pg.Client): Promise<void> {
    const name = await this.#take(client);
    if (name === null || this.#kept++ > 0) return;
    this.#idle.length = 0;
    await dropOrigins(client, this.#node.supervisor.id, { guard: this.#node.guard, except: name });
  }

  async #take(client: pg.Client): Promise<string | null> {
    const { progress, signal } = this.#node.supervisor;
    this.#permitted ??= this.#register(client);
    if (!(await this.#permitted)) return null;
    for (;;) {
      let name = this.#idle.pop() ?? (await this.#make(client, SPARE));
      const needed = name === null && (await hasConsumers(client));
      if (needed) name = await this.#make(client, 0);
      if (name !== null || !needed) {
        progress.waitFor("origin", null);
        if (name !== null) await setOrigin(client, name);
        return name;
      }
      progress.waitFor("origin", `a free replication origin on ${this.#node.name}`);
      await sleep(POLL_MS, signal);
    }
  }

  async #register(client: pg.Client): Promise<boolean> {
    if (!(await maySetOrigin(client))) return false;
    const { name, prefix, supervisor } = this.#node;
    await supervisor.record(name, { origin: prefix });
    return true;
  }

  /** One at a time, so that each sees how many are left. */
  #make(client: pg.Client, spare: number): Promise<string | null> {
    return this.#oneAtATime(async () => {
      const name = await makeOrigin(client, this.#node.guard, this.#node.supervisor.id, this.#made, spare);
      if (name !== null) this.#made++;
      return name;
    });
  }
}

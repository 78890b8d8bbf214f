import { dropOrigins, hasConsumers, makeOrigin, maySetOrigin, resetOrigin, setOrigin } from "@reshard/node";
import type pg from "pg";
import type { Attempt } from "./attempt.ts";
import type { NodeLink } from "./node-link.ts";
import { sleep } from "./time.ts";

/** Left to the operator's subscriptions, unless a change feed depends on the move's having one. */
const SPARE = 2;
const LOOK_EVERY_MS = 200;

/** The replication origins that mark an attempt's writes on one node. An origin serves one session at a time. */
export class Origins {
  readonly #node: NodeLink;
  readonly #attempt: Attempt;
  readonly #idle: string[] = [];
  #permitted: Promise<boolean> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #made = 0;
  #kept = 0;

  constructor(node: NodeLink, attempt: Attempt) {
    this.#node = node;
    this.#attempt = attempt;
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
    await dropOrigins(client, this.#attempt.move.id, { guard: this.#node.guard, except: name });
  }

  async #take(client: pg.Client): Promise<string | null> {
    const { progress, signal } = this.#attempt;
    this.#permitted ??= this.#enrol(client);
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
      await sleep(LOOK_EVERY_MS, signal);
    }
  }

  async #enrol(client: pg.Client): Promise<boolean> {
    if (!(await maySetOrigin(client))) return false;
    const { lease, names } = this.#attempt;
    await lease.ledger.add([{ node: this.#node.name, kind: "origin", name: names.prefix, detail: null }]);
    return true;
  }

  /** One at a time, so that each sees how many are left. */
  #make(client: pg.Client, spare: number): Promise<string | null> {
    const made = this.#turn.then(async () => {
      const name = await makeOrigin(client, this.#node.guard, this.#attempt.move.id, this.#made, spare);
      if (name !== null) this.#made++;
      return name;
    });
    this.#turn = made.catch(() => {});
    return made;
  }
}

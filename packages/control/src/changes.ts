import { addAbortListener } from "node:events";
import { sql } from "drizzle-orm";

/** The NOTIFY channel. A payload is a topic, a space and a subject. */
export const CHANNEL = "reshard_changes";

/** What changed. The triggers of migration 0002 announce these at commit, each with the subject that is noted. */
export type Topic =
  | "balancers" // keyspace
  | "commands" // move's id; the operator has changed it, or its holder has been replaced
  | "deliveries" // webhook's id
  | "holds" // hold's id
  | "keyspaces" // name; every new map is such a change
  | "migration_runs" // id
  | "moves" // id; its state, goal, options or holder
  | "nodes" // name
  | "operations" // id of a requested operation that has ended
  | "plans" // id
  | "progress" // move's id; its progress, verification, error or events
  | "sidecars" // keyspace
  // These have no trigger, and are sent by `notification`.
  | "pauses" // keyspace
  | "survey" // none; the nodes' metrics are wanted again
  | "unlocked" // a lock's subject
  | "wanted" // a lock's subject; its holder is to give way
  | "requests"; // id of a requested operation that needs a runner in another process

/** An SQL expression that announces a change when its transaction commits. */
export const notification = (topic: Topic, subject: string) =>
  sql`pg_notify(${CHANNEL}, ${`${topic} ${subject}`})`;

export interface Watch extends Disposable {
  /** Returns once something has changed since the watch began or `next` last returned, or at the signal or timeout. */
  next(signal: AbortSignal, timeoutMs?: number): Promise<void>;
  /** Has `next` return as if something had changed. */
  wake(): void;
}

/** Passes the control database's notifications on to those who wait in this process. */
export class Changes {
  readonly #listeners = new Set<{ topics: Topic[]; subject: string | undefined; call: () => void }>();

  /** `call` also runs when notifications may have been missed, so it must read the state for itself. */
  on(topics: Topic[], subject: string | undefined, call: () => void): Disposable {
    const listener = { topics, subject, call };
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  /** Begin the watch before reading the state, so that no change falls between the two. */
  watch(topics: Topic[], subject?: string): Watch {
    let changed = false;
    let resume = () => {};
    const wake = () => {
      changed = true;
      resume();
    };
    return {
      ...this.on(topics, subject, wake),
      wake,
      async next(signal, timeoutMs) {
        if (!changed) {
          const { promise, resolve } = Promise.withResolvers<unknown>();
          resume = () => resolve(undefined);
          using _aborted = addAbortListener(signal, resolve);
          using _timer = timeoutMs === undefined ? undefined : setTimeout(resolve, timeoutMs);
          await promise;
        }
        changed = false;
      },
    };
  }

  receive(payload: string): void {
    const space = payload.indexOf(" ");
    const [topic, changed] = [payload.slice(0, space) as Topic, payload.slice(space + 1)];
    for (const { topics, subject = changed, call } of [...this.#listeners])
      if (subject === changed && topics.includes(topic)) call();
  }

  /** PostgreSQL keeps no notifications for a session that is not listening, so anything may have changed. */
  wakeAll(): void {
    for (const { call } of [...this.#listeners]) call();
  }
}

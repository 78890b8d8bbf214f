import {
  evictAutovacuum,
  findHolders,
  type Holder,
  isLockTimeout,
  onRelations,
  outlast,
  readDeadlockTimeout,
} from "@reshard/postgres";
import type pg from "pg";
import type { Attempt } from "./attempt.ts";
import type { NodeLink } from "./node-link.ts";
import { sleep } from "./time.ts";

const GROWTH = 1.3;
const MAX_REST_MS = 1000;

export interface Contention {
  /** What the lock is for, as in "transaction 7, to arm the fence". */
  purpose: string;
  /** A condition on pg_locks that finds the locks in the way. */
  holders: string;
  /** Tables on which the try needs SHARE UPDATE EXCLUSIVE or more. */
  tables: number[];
  /** How long the first try may make the application wait. */
  patienceMs: number;
  /** Look at the holders before the first try too. */
  lookFirst?: boolean;
}

/**
 * Repeats a try that needs a lock until it returns true. While a try waits for its lock, the
 * application queues behind it, so it waits only briefly, and only when no holder looks like staying.
 */
export async function contend(
  attempt: Attempt,
  node: NodeLink,
  contention: Contention,
  tryOnce: (patienceMs: number) => Promise<boolean>,
): Promise<void> {
  const budget = () => attempt.move.options.maxPauseMs / 2;
  let patienceMs = Math.min(contention.patienceMs, budget());
  if (!contention.lookFirst && (await tryOnce(Math.ceil(patienceMs)))) return;
  const deadlockMs = await node.use(readDeadlockTimeout);
  for (let restMs = 5; ; restMs = Math.min(restMs * GROWTH, MAX_REST_MS)) {
    // Giving up before deadlock_timeout means that the application is never the one picked to fail.
    patienceMs = Math.min(patienceMs, budget(), deadlockMs / 2);
    const started = performance.now();
    await waitOut(attempt, node, contention.purpose, async (client) => {
      // At every look, as an evicted worker goes straight on to the next table.
      await evictAutovacuum(client, contention.tables);
      return findHolders(client, contention.holders);
    });
    if (performance.now() - started < patienceMs + 50 && (await tryOnce(Math.ceil(patienceMs)))) break;
    attempt.progress.waitFor("lock", `a gap between transactions on ${node.name}, to ${contention.purpose}`);
    patienceMs *= GROWTH;
    await sleep(restMs, attempt.signal);
  }
  attempt.progress.waitFor("lock", null);
}

/** Runs statements that lock tables as one transaction, when they can have their locks at once. */
export function changeTables(
  attempt: Attempt,
  node: NodeLink,
  purpose: string,
  tables: number[],
  sql: string,
) {
  const contention = { purpose, tables, holders: onRelations(tables), patienceMs: 10 };
  return contend(attempt, node, contention, (patienceMs) =>
    node.use((client) =>
      client.query(`${node.guard}; set local lock_timeout = ${patienceMs}; ${sql}`).then(
        () => true,
        (error) => (isLockTimeout(error) ? false : Promise.reject(error)),
      ),
    ),
  );
}

/** Waits until the transactions that `look` finds now have ended, and says meanwhile which it waits for. */
export function waitOut(
  attempt: Attempt,
  node: NodeLink,
  purpose: string,
  look: (client: pg.Client) => Promise<Holder[]>,
): Promise<void> {
  const say = (who: string | null) =>
    attempt.progress.waitFor("lock", who && `${who} on ${node.name}, to ${purpose}`);
  return node.use((client) => outlast(() => look(client), attempt.signal, say));
}

/** Waits for something that other work will bring about. */
export async function waitUntil(
  attempt: Attempt,
  what: string,
  condition: () => Promise<boolean>,
): Promise<void> {
  for (let restMs = 10; !(await condition()); restMs = Math.min(restMs * GROWTH, 200)) {
    attempt.progress.waitFor("others", what);
    await sleep(restMs, attempt.signal);
  }
  attempt.progress.waitFor("others", null);
}

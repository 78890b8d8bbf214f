import {
  backendPid,
  cancelWaitingBlockers,
  evictAutovacuum,
  findHolders,
  type Holder,
  isLockTimeout,
  onRelations,
  outlast,
  readDeadlockTimeout,
  sqlState,
} from "@reshard/postgres";
import type pg from "pg";
import type { Attempt } from "./attempt.ts";
import { Restart } from "./faults.ts";
import { HoldTimes, LOCK_SHARE } from "./hold-times.ts";
import type { NodeLink } from "./node-link.ts";
import { every, sleep } from "./time.ts";

const GROWTH = 1.3;
const MAX_REST_MS = 1000;
const POLL_MS = 100;
const QUERY_CANCELED = "57014";

/** The attempt's `lockDeadline` has passed. */
export class LockUnavailable extends Error {}

/** The same, while the copy on a node that does not own the shards was to be dropped. */
export class CopyInUse extends Error {}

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
 * Where transactions always overlap, it waits as long as they last if maxPauseMs allows, and else says what would.
 */
export async function contend(
  attempt: Attempt,
  node: NodeLink,
  contention: Contention,
  tryOnce: (patienceMs: number) => Promise<boolean>,
): Promise<void> {
  const maxPauseMs = () => attempt.move.options.maxPauseMs;
  let patienceMs = Math.min(contention.patienceMs, maxPauseMs() * LOCK_SHARE);
  if (!contention.lookFirst && (await tryOnce(Math.ceil(patienceMs)))) return;
  const deadlockMs = await node.use(readDeadlockTimeout);
  const holdTimes = new HoldTimes();
  const purpose = () => [contention.purpose, holdTimes.advice(maxPauseMs())].filter(Boolean).join(". ");
  const poll = async (client: pg.Client) => {
    const holders = await findHolders(client, contention.holders);
    holdTimes.note(holders);
    return holders;
  };

  for (let restMs = 5; ; restMs = Math.min(restMs * GROWTH, MAX_REST_MS)) {
    const started = performance.now();
    await waitOut(attempt, node, purpose(), async (client) => {
      if (performance.now() > attempt.lockDeadline) throw new LockUnavailable(purpose());
      // At every look, as an evicted worker goes straight on to the next table.
      await evictAutovacuum(client, contention.tables);
      return poll(client);
    });
    // Giving up before deadlock_timeout means that the application is never the one picked to fail.
    patienceMs = Math.min(patienceMs, maxPauseMs() * LOCK_SHARE, deadlockMs / 2);
    const waitMs = Math.ceil(Math.max(patienceMs, holdTimes.neededMs(patienceMs, maxPauseMs())));
    if (performance.now() - started < waitMs + 50) {
      const run = () => tryOnce(waitMs);
      if (
        await (waitMs > Math.ceil(deadlockMs / 2) ? avoidingDeadlock(attempt, node, deadlockMs, run) : run())
      )
        break;
    }
    attempt.progress.waitFor("lock", `a gap between transactions on ${node.name}, to ${purpose()}`);
    patienceMs *= GROWTH;
    holdTimes.nextRound();
    for (let leftMs = restMs; leftMs > 0; leftMs -= POLL_MS) {
      if (restMs > POLL_MS) await node.use(poll);
      await sleep(Math.min(leftMs, POLL_MS), attempt.signal);
    }
  }
  attempt.progress.waitFor("lock", null);
}

/**
 * A backend looks for a deadlock only once, deadlock_timeout into its wait. So in a try that waits longer, the
 * application would be the one to find it and fail. A second session cancels the try before it comes to that.
 */
async function avoidingDeadlock(
  attempt: Attempt,
  node: NodeLink,
  deadlockMs: number,
  tryOnce: () => Promise<boolean>,
): Promise<boolean> {
  const client = await node.borrow();
  const over = new AbortController();
  let gaveWay = false;
  const watching = every(Math.min(POLL_MS, deadlockMs / 8), over.signal, async () => {
    if (await cancelWaitingBlockers(client, [...node.pulses.keys()], deadlockMs / 4)) gaveWay = true;
  }).catch((error) => attempt.interrupt(error));
  const stopWatching = () => {
    over.abort();
    return watching.then(() => node.release(client));
  };
  try {
    return await tryOnce().finally(stopWatching);
  } catch (error) {
    if (!gaveWay || sqlState(error) !== QUERY_CANCELED) throw error;
    throw new Restart(`making way for a transaction on ${node.name} that needs a lock of the move's`);
  }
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
    node.use(async (client) => {
      node.contending.add(backendPid(client));
      try {
        await client.query(`${node.guard}; set local lock_timeout = ${patienceMs}; ${sql}`);
        return true;
      } catch (error) {
        if (isLockTimeout(error) || sqlState(error) === QUERY_CANCELED) return false;
        throw error;
      } finally {
        node.contending.delete(backendPid(client));
      }
    }),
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

import { awaitStandbys, describeStandby } from "@reshard/node";
import {
  backendPid,
  cancelWaitingBlockers,
  evictAutovacuum,
  findHolders,
  type Holder,
  isCanceled,
  isLockTimeout,
  onRelations,
  outlast,
  readDeadlockTimeout,
} from "@reshard/postgres";
import type pg from "pg";
import { Restart } from "../errors.ts";
import { every, sleep } from "../time.ts";
import { HoldTimes, LOCK_SHARE } from "./hold-times.ts";
import type { NodeLink } from "./node-link.ts";
import type { Limits, ProgressSink, Supervisor } from "./supervisor.ts";

const GROWTH = 1.3;
const MAX_BACKOFF_MS = 1000;
const POLL_MS = 100;

/** The link's `lockDeadline` has passed. */
export class LockUnavailable extends Error {}

/** The same, while the copy on a node that does not own the shards was to be dropped. */
export class CopyInUse extends Error {}

/** What the waits in this file need of a node. A `NodeLink` is one, and work that has no attempt can make its own. */
export interface Endpoint extends Pick<NodeLink, "name" | "use"> {
  lockDeadline?: number;
  /** The pids of the sessions in which a try may be waiting for a lock. */
  backends(): number[];
  supervisor: Pick<Supervisor, "signal" | "interrupt"> & {
    limits: Pick<Limits, "maxPauseMs" | "ignoreStandbys">;
    progress: Pick<ProgressSink, "waitFor">;
  };
}

export interface Contention {
  /** What the lock is for, as in "transaction 7, to arm the fence". */
  purpose: string;
  /** A condition on pg_locks that finds the locks in the way. */
  holders: string;
  /** Tables on which the try needs SHARE UPDATE EXCLUSIVE or more. */
  tables: number[];
  /** How long the first try may make the application wait. */
  lockTimeoutMs: number;
  /** Look at the holders before the first try too. */
  pollFirst?: boolean;
  /** The command whose --max-pause-ms the operator may be advised to raise, if it is not `reshard move set`. */
  command?: string;
}

/**
 * Repeats a try that needs a lock until it returns true. While a try waits for its lock, the
 * application queues behind it, so it waits only briefly, and only when no holder looks like staying.
 * Where transactions always overlap, it waits as long as they last if maxPauseMs allows, and else says what would.
 */
export async function contend(
  node: Endpoint,
  contention: Contention,
  tryOnce: (lockTimeoutMs: number) => Promise<boolean>,
): Promise<void> {
  const maxPauseMs = () => node.supervisor.limits.maxPauseMs;
  let lockTimeoutMs = Math.min(contention.lockTimeoutMs, maxPauseMs() * LOCK_SHARE);
  if (!contention.pollFirst && (await tryOnce(Math.ceil(lockTimeoutMs)))) return;
  const deadlockMs = await node.use(readDeadlockTimeout);
  const holdTimes = new HoldTimes();
  const purpose = () =>
    [contention.purpose, holdTimes.advice(maxPauseMs(), contention.command)].filter(Boolean).join(". ");
  const poll = async (client: pg.Client) => {
    const holders = await findHolders(client, contention.holders);
    holdTimes.note(holders);
    return holders;
  };

  for (let backoffMs = 5; ; backoffMs = Math.min(backoffMs * GROWTH, MAX_BACKOFF_MS)) {
    const started = performance.now();
    await waitOut(node, purpose(), async (client) => {
      if (performance.now() > (node.lockDeadline ?? Number.POSITIVE_INFINITY))
        throw new LockUnavailable(purpose());
      // At every poll, as an evicted worker goes straight on to the next table.
      await evictAutovacuum(client, contention.tables);
      return poll(client);
    });
    // Giving up before deadlock_timeout means that the application is never the one picked to fail.
    lockTimeoutMs = Math.min(lockTimeoutMs, maxPauseMs() * LOCK_SHARE, deadlockMs / 2);
    const waitMs = Math.ceil(Math.max(lockTimeoutMs, holdTimes.neededMs(lockTimeoutMs, maxPauseMs())));
    if (performance.now() - started < waitMs + 50) {
      const run = () => tryOnce(waitMs);
      const runWatched = () => node.use((client) => avoidingDeadlock(node, client, deadlockMs, run));
      if (await (waitMs > Math.ceil(deadlockMs / 2) ? runWatched() : run())) break;
    }
    node.supervisor.progress.waitFor("lock", `a gap between transactions on ${node.name}, to ${purpose()}`);
    lockTimeoutMs *= GROWTH;
    holdTimes.nextRound();
    for (let leftMs = backoffMs; leftMs > 0; leftMs -= POLL_MS) {
      if (backoffMs > POLL_MS) await node.use(poll);
      await sleep(Math.min(leftMs, POLL_MS), node.supervisor.signal);
    }
  }
  node.supervisor.progress.waitFor("lock", null);
}

/**
 * A backend looks for a deadlock only once, deadlock_timeout into its wait. So in a try that waits longer, the
 * application would be the one to find it and fail. A second session cancels the try before it comes to that.
 */
async function avoidingDeadlock(
  node: Endpoint,
  client: pg.Client,
  deadlockMs: number,
  tryOnce: () => Promise<boolean>,
): Promise<boolean> {
  const over = new AbortController();
  let gaveWay = false;
  const watching = every(Math.min(POLL_MS, deadlockMs / 8), over.signal, async () => {
    if (await cancelWaitingBlockers(client, node.backends(), deadlockMs / 4)) gaveWay = true;
  }).catch((error) => node.supervisor.interrupt(error));
  const stopWatching = () => {
    over.abort();
    return watching;
  };
  try {
    return await tryOnce().finally(stopWatching);
  } catch (error) {
    if (!gaveWay || !isCanceled(error)) throw error;
    throw new Restart(`making way for a transaction on ${node.name} that needs a lock of the move's`);
  }
}

/** Runs statements that lock tables as one transaction, when they can have their locks at once. */
export function changeTables(node: NodeLink, purpose: string, tables: number[], sql: string) {
  const contention = { purpose, tables, holders: onRelations(tables), lockTimeoutMs: 10 };
  return contend(node, contention, (lockTimeoutMs) =>
    node.use(async (client) => {
      node.contending.add(backendPid(client));
      try {
        await client.query(`${node.guard}; set local lock_timeout = ${lockTimeoutMs}; ${sql}`);
        return true;
      } catch (error) {
        if (isLockTimeout(error) || isCanceled(error)) return false;
        throw error;
      } finally {
        node.contending.delete(backendPid(client));
      }
    }),
  );
}

/** Waits until the transactions that `find` finds now have ended, and says meanwhile which it waits for. */
export function waitOut(
  node: Endpoint,
  purpose: string,
  find: (client: pg.Client) => Promise<Holder[]>,
): Promise<void> {
  const say = (who: string | null) =>
    node.supervisor.progress.waitFor("lock", who && `${who} on ${node.name}, to ${purpose}`);
  return node.use((client) => outlast(() => find(client), node.supervisor.signal, say));
}

/** Waits for something that other work will bring about. */
export async function waitUntil(
  node: NodeLink,
  what: string,
  condition: () => Promise<boolean>,
): Promise<void> {
  for (let backoffMs = 10; !(await condition()); backoffMs = Math.min(backoffMs * GROWTH, 200)) {
    node.supervisor.progress.waitFor("others", what);
    await sleep(backoffMs, node.supervisor.signal);
  }
  node.supervisor.progress.waitFor("others", null);
}

/** Waits for as long as it takes, and says so, until the node's standbys have all that it has committed. */
export async function waitForStandbys(node: Endpoint, purpose: string): Promise<void> {
  const who = `standbys of ${node.name}`;
  for (let waiting = true; waiting; ) {
    const ignored = node.supervisor.limits.ignoreStandbys;
    const behind = await node.use((client) =>
      awaitStandbys(client, ignored, (standby) => {
        node.supervisor.progress.waitFor(who, `${describeStandby(standby, node.name)}, to ${purpose}`);
        return String(node.supervisor.limits.ignoreStandbys) === String(ignored);
      }),
    );
    waiting = behind !== undefined;
  }
  node.supervisor.progress.waitFor(who, null);
}

import { literal, one, rows, sqlState } from "@reshard/postgres";
import type pg from "pg";
import type { Attempt } from "./attempt.ts";
import type { NodeLink } from "./node-link.ts";
import { sleep } from "./time.ts";

const LOCK_NOT_AVAILABLE = "55P03";
const GROWTH = 1.3;
const MAX_REST_MS = 1000;

export function isLockTimeout(error: unknown): boolean {
  return sqlState(error) === LOCK_NOT_AVAILABLE;
}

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

export function onRelations(oids: number[]): string {
  return `(locktype = 'relation' and relation = any(${literal(`{${oids}}`)}::oid[]))`;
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
  const budget = attempt.move.options.maxPauseMs / 2;
  let patienceMs = Math.min(contention.patienceMs, budget);
  if (!contention.lookFirst && (await tryOnce(Math.ceil(patienceMs)))) return;
  const deadlockMs = await node.use(readDeadlockTimeout);
  for (let restMs = 5; ; restMs = Math.min(restMs * GROWTH, MAX_REST_MS)) {
    // Giving up before deadlock_timeout means that the application is never the one picked to fail.
    patienceMs = Math.min(patienceMs, budget, deadlockMs / 2);
    const started = performance.now();
    await node.use(async (client) => {
      await evictAutovacuum(client, contention.tables, deadlockMs);
      await outlastHolders(attempt, node, client, contention);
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

async function readDeadlockTimeout(client: pg.Client): Promise<number> {
  const sql = "select extract(epoch from current_setting('deadlock_timeout')::interval)::float8 * 1000 as ms";
  return (await one<{ ms: number }>(client, sql)).ms;
}

const OTHERS_LOCKS = `pg_locks where granted and pid is distinct from pg_backend_pid()
  and database = (select oid from pg_database where datname = current_database())`;

/** Autovacuum gives way to a lock that has waited for deadlock_timeout. Waiting for this one blocks no writer. */
async function evictAutovacuum(client: pg.Client, tables: number[], deadlockMs: number): Promise<void> {
  const busy = await rows<{ name: string }>(
    client,
    `select relation::regclass::text as name from ${OTHERS_LOCKS}
     and mode = 'ShareUpdateExclusiveLock' and ${onRelations(tables)}`,
  );
  for (const { name } of busy) {
    await client
      .query(
        `set local lock_timeout = ${deadlockMs * 2}; lock table only ${name} in share update exclusive mode`,
      )
      .catch((error) => isLockTimeout(error) || Promise.reject(error));
  }
}

/** Waits until every transaction that holds one of the locks now has ended. */
async function outlastHolders(attempt: Attempt, node: NodeLink, client: pg.Client, contention: Contention) {
  const look = () =>
    rows<{ id: string; pid: number | null }>(
      client,
      `select distinct virtualtransaction as id, pid from ${OTHERS_LOCKS} and (${contention.holders})`,
    );
  let holders = await look();
  for (let restMs = 1; holders[0]; restMs = Math.min(restMs * GROWTH, 100)) {
    const who =
      holders[0].pid === null ? "a prepared transaction" : `the transaction of pid ${holders[0].pid}`;
    attempt.progress.waitFor("lock", `${who} on ${node.name}, to ${contention.purpose}`);
    await sleep(restMs, attempt.signal);
    const present = new Set((await look()).map(({ id }) => id));
    holders = holders.filter(({ id }) => present.has(id));
  }
  attempt.progress.waitFor("lock", null);
}

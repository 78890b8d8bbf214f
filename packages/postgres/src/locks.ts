import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { isLockTimeout } from "./errors.ts";
import { literal, one, type Queryable, rows } from "./sql.ts";

/** The locks that other sessions hold in this database. */
export const OTHERS_LOCKS = `pg_locks where granted and pid is distinct from pg_backend_pid()
  and database = (select oid from pg_database where datname = current_database())`;

export function onRelations(oids: number[]): string {
  return `(locktype = 'relation' and relation = any(${literal(`{${oids}}`)}::oid[]))`;
}

export async function readDeadlockTimeout(client: Queryable): Promise<number> {
  const sql = "select extract(epoch from current_setting('deadlock_timeout')::interval)::float8 * 1000 as ms";
  return (await one<{ ms: number }>(client, sql)).ms;
}

/** Autovacuum gives way to a lock that has waited for deadlock_timeout. Waiting for this one blocks no writer. */
export async function evictAutovacuum(client: Queryable, tables: number[]): Promise<void> {
  const busy = await rows<{ name: string }>(
    client,
    `select relation::regclass::text as name from ${OTHERS_LOCKS}
     and mode = 'ShareUpdateExclusiveLock' and ${onRelations(tables)}`,
  );
  for (const { name } of busy) {
    const timeoutMs = 2 * (await readDeadlockTimeout(client));
    await client
      .query(`set local lock_timeout = ${timeoutMs}; lock table only ${name} in share update exclusive mode`)
      .catch((error) => isLockTimeout(error) || Promise.reject(error));
  }
}

const lockTag = (alias: string) =>
  `row(${"locktype database relation page tuple virtualxid transactionid classid objid objsubid".split(" ").map((column) => `${alias}.${column}`)})::text`;

/**
 * Cancels the statement of each of these backends that has waited `waitedMs` for one lock while another session
 * waits for one that it holds. Only such a backend can be in a deadlock that PostgreSQL cannot resolve by
 * reordering a lock's queue. Says whether there was one.
 */
export async function cancelWaitingBlockers(
  client: Queryable,
  pids: number[],
  waitedMs: number,
): Promise<boolean> {
  const cancelled = await rows(
    client,
    `with locks as materialized (select pid, granted, waitstart, ${lockTag("l")} as tag from pg_locks l)
     select pg_cancel_backend(ours.pid) from locks ours
     where ours.pid = any($1) and not ours.granted and ours.waitstart < clock_timestamp() - $2 * interval '1 ms'
       and exists (select from locks held join locks other using (tag)
                   where held.pid = ours.pid and held.granted and not other.granted and other.pid <> all($1)
                     and ours.pid = any(pg_blocking_pids(other.pid)))`,
    [pids, waitedMs],
  );
  return cancelled.length > 0;
}

const BUSY_FOR_MS = 15_000;

/**
 * Runs DDL on one relation. The application queues behind a statement that waits for a lock, so each try waits only
 * briefly. Fails with `table-busy` after 15 s.
 */
export async function lockBriefly(
  client: Queryable,
  relation: { oid: number; name: string },
  sql: string,
): Promise<void> {
  const started = performance.now();
  for (
    let timeoutMs = 20;
    performance.now() - started < BUSY_FOR_MS;
    timeoutMs = Math.min(timeoutMs * 1.5, 250)
  ) {
    try {
      await client.query(`set local lock_timeout = ${Math.ceil(timeoutMs)}; ${sql}`);
      return;
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
    }
    await sleep(timeoutMs * 3);
    await evictAutovacuum(client, [relation.oid]);
  }
  throw new ReshardError("table-busy", `${relation.name} could not be locked for a moment.`);
}

export interface Holder {
  /** Identifies the transaction or snapshot, and not only its backend. */
  id: string;
  /** Null for a prepared transaction. */
  pid: number | null;
}

/** The transactions that hold a lock of which `condition` is true. */
export function findHolders(client: Queryable, condition: string): Promise<Holder[]> {
  return rows(
    client,
    `select distinct virtualtransaction as id, pid from ${OTHERS_LOCKS} and (${condition})`,
  );
}

/** Waits for the holders that `find` returns at first, and ignores later ones. `waiting` is told whom it waits for. */
export async function outlast(
  find: () => Promise<Holder[]>,
  signal: AbortSignal,
  waiting: (who: string | null) => void,
): Promise<void> {
  let holders = await find();
  for (let delayMs = 1; holders[0]; delayMs = Math.min(delayMs * 1.3, 100)) {
    waiting(holders[0].pid === null ? "a prepared transaction" : `the transaction of pid ${holders[0].pid}`);
    await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    const present = new Set((await find()).map(({ id }) => id));
    holders = holders.filter(({ id }) => present.has(id));
  }
  waiting(null);
}

/** `outlast` with a limit. Returns whom it was still waiting for when `timeout` fired, or null if all have ended. */
export async function outlastUntil(
  find: () => Promise<Holder[]>,
  timeout: AbortSignal,
): Promise<string | null> {
  let holder: string | null = "other transactions";
  await outlast(find, timeout, (who) => {
    holder = who;
  }).catch((error) => timeout.aborted || Promise.reject(error));
  return holder;
}

/** Every other transaction that is open in this database, but autovacuum's and the workers'. */
export function findTransactions(client: Queryable): Promise<Holder[]> {
  return rows(
    client,
    `select virtualtransaction as id, pid from pg_locks join pg_stat_activity using (pid)
     where locktype = 'virtualxid' and granted and datname = current_database()
       and usesysid is not null and pid <> pg_backend_pid() and application_name !~ '^reshard_[0-9a-f]{12} '`,
  );
}

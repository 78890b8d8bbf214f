import { backendPid, findHolders, isCanceled, isLockTimeout, literal, sqlState } from "@reshard/postgres";
import type pg from "pg";
import { waitOut } from "../link/locks.ts";
import type { NodeLink } from "../link/node-link.ts";
import { disableTriggers, type MovingTable } from "../table.ts";
import { sleep } from "../time.ts";
import { columnsOf } from "./matching.ts";

const NEEDS_TABLE_LOCK = "RS006";
const FIRST_LOCK_TIMEOUT_MS = 500;
const LAST_LOCK_TIMEOUT_MS = 120_000;
const DEADLOCK_POLL_MS = 10;
/** Autovacuum cannot reach a temporary table, so one that has grown to this is truncated. */
const BLOATED_BYTES = 256 * 1024;

/**
 * The temporary tables in which a change to a table that is in use is gathered: `olds` has the ctids of
 * the rows that go, and `news` the rows that come.
 */
export function stagingTables({ oid, stored, onTarget }: MovingTable) {
  const [olds, news] = [`pg_temp.olds_${oid}`, `pg_temp.news_${oid}`];
  const empty = `begin if pg_table_size('${olds}') + pg_table_size('${news}') > ${BLOATED_BYTES}
    then truncate ${olds}, ${news}; else delete from ${olds}; delete from ${news}; end if; end`;
  return {
    olds,
    news,
    createSql: `create table ${olds} (place tid);
      create table ${news} as select ${columnsOf("t", stored)} from only ${onTarget.name} t limit 0;`,
    emptySql: `do ${literal(empty)};`,
    dropSql: `drop table ${olds}, ${news};`,
  };
}

/**
 * Applies the staged changes in the client's open transaction, so that no foreign key's check misses a row.
 * Nearly all changes need only row locks. `reshard.replace_rows` raises RS006 for those that need the table's lock.
 */
export async function applyStaged(
  target: NodeLink,
  client: pg.Client,
  tables: MovingTable[],
  explain: (error: unknown, table: MovingTable) => unknown,
): Promise<void> {
  let locked: MovingTable[] = [];
  let timeoutMs = FIRST_LOCK_TIMEOUT_MS;
  await client.query("savepoint staged");
  for (;;) {
    let current: MovingTable | undefined;
    try {
      for (current of locked) await lockTable(target, client, current, timeoutMs);
      for (current of tables) await client.query(replaceSql(current, locked.includes(current)));
      await client.query("release staged");
      return;
    } catch (error) {
      const table = current as MovingTable;
      const needsTableLock = sqlState(error) === NEEDS_TABLE_LOCK;
      if (!needsTableLock && !isCanceled(error) && !isLockTimeout(error)) throw explain(error, table);
      await client.query("rollback to staged");
      // New writers queue behind a request for the lock, so it is granted once its timeout outlasts those
      // that hold the table. None is made to queue again for a transaction that has outlasted one try.
      if (!needsTableLock) {
        if (isLockTimeout(error)) timeoutMs = Math.min(2 * timeoutMs, LAST_LOCK_TIMEOUT_MS);
        const holders = `locktype = 'relation' and relation = ${literal(table.onTarget.name)}::regclass
          and mode <> 'AccessShareLock' and pid is distinct from ${backendPid(client)}`;
        await waitOut(target, `change ${table.label}`, (own) => findHolders(own, holders));
      }
      // The table that failed is locked first next time, which arrives at the order in which the application locks them.
      locked = [table, ...locked.filter((other) => other !== table)];
    }
  }
}

/** Cancels the backend's statement if it waits for a transaction that waits for it, as PostgreSQL might fail that one instead. */
const BREAK_DEADLOCK = `
  with recursive blockers (pid) as (
    select unnest(pg_blocking_pids($1)) union select unnest(pg_blocking_pids(pid)) from blockers)
  select pg_cancel_backend(pid) from blockers where pid = $1`;

async function lockTable(
  target: NodeLink,
  client: pg.Client,
  table: MovingTable,
  timeoutMs: number,
): Promise<void> {
  await target.use(async (watcher) => {
    let waiting = true;
    const watch = async () => {
      while (waiting) {
        await watcher.query(BREAK_DEADLOCK, [backendPid(client)]);
        await sleep(DEADLOCK_POLL_MS, target.supervisor.signal);
      }
    };
    const locking = client
      .query(
        `set local lock_timeout = ${timeoutMs}; lock table only ${table.onTarget.name} in exclusive mode`,
      )
      .finally(() => {
        waiting = false;
      });
    for (const outcome of await Promise.allSettled([locking, watch()]))
      if (outcome.status === "rejected") throw outcome.reason;
  });
}

function replaceSql(table: MovingTable, locked: boolean): string {
  const { olds, news, emptySql } = stagingTables(table);
  const { before, after } = disableTriggers(table);
  return `${before} select reshard.replace_rows(${literal(table.onTarget.name)}, array(select place from ${olds}), '${news}', ${locked});
    ${after} ${emptySql}`;
}

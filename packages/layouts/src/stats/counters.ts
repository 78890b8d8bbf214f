import { one, type Queryable, rows } from "@reshard/postgres";

/** PostgreSQL's running totals for one table that stores rows. */
export interface TableCounters {
  oid: number;
  namespace: number;
  schema: string;
  /** Rows that scans returned. */
  reads: number;
  /** Rows inserted, updated and deleted. */
  writes: number;
}

export interface Counters {
  /** Seconds, by the node's clock. */
  at: number;
  /** Changes with a restart, a failover, or a reset of the database's statistics. */
  era: string;
  xid: string;
  counting: boolean;
  tables: TableCounters[];
}

/** Measuring must never queue behind the application's DDL, nor hold it up for long. */
export const GENTLY = "set lock_timeout = '100ms'; set statement_timeout = '10s'";

/** Takes no lock on any table. */
export async function readCounters(client: Queryable, schemas: string[]): Promise<Counters> {
  // What this session has read must be counted before the reading, not after.
  await client.query("select pg_stat_force_next_flush()");
  const tables = await rows<TableCounters>(
    client,
    `select c.oid, n.oid as namespace, nspname as schema,
            (pg_stat_get_tuples_returned(c.oid) + pg_stat_get_tuples_fetched(c.oid) + coalesce(
              (select sum(pg_stat_get_tuples_fetched(indexrelid)) from pg_index where indrelid = c.oid), 0))::float8 as reads,
            (pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid)
              + pg_stat_get_tuples_deleted(c.oid))::float8 as writes
     from pg_class c join pg_namespace n on n.oid = relnamespace
     where relkind = 'r' and nspname = any($1::name[])`,
    [schemas],
  );
  const clock = await one<Omit<Counters, "tables">>(
    client,
    `select extract(epoch from clock_timestamp())::float8 as at,
            concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_db_stat_reset_time(oid)) as era,
            xid(pg_snapshot_xmax(pg_current_snapshot()))::text as xid,
            current_setting('track_counts')::boolean as counting
     from pg_database where datname = current_database()`,
  );
  return { ...clock, tables };
}

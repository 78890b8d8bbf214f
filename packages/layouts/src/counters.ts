import { one, type Queryable, rows, sqlState } from "@reshard/postgres";
import { type Baseline, sum } from "@reshard/units";

/** PostgreSQL's running totals for one table that stores rows. */
interface TableCounters {
  oid: number;
  namespace: number;
  schema: string;
  /** Rows that scans returned. */
  reads: number;
  /** Rows inserted, updated and deleted. */
  writes: number;
}

/** A session's settings for measuring, which must never queue behind the application's DDL, nor hold it up for long. */
export const GENTLY = "set lock_timeout = '100ms'; set statement_timeout = '10s'";

/**
 * The baseline sums the tables' counters by `groupOf`, and leaves out those without a group. Takes no lock on any
 * table.
 */
export async function readCounters(
  client: Queryable,
  node: string,
  schemas: string[],
  groupOf: (table: TableCounters) => number | undefined,
): Promise<{ baseline: Baseline; tables: TableCounters[] }> {
  // Flushed now, the rows that this session has sampled count before the baseline, and not as the application's reads.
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
  const { counting, ...clock } = await one<Pick<Baseline, "at" | "era" | "xid"> & { counting: boolean }>(
    client,
    `select extract(epoch from clock_timestamp())::float8 as at,
            concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_db_stat_reset_time(oid)) as era,
            xid(pg_snapshot_xmax(pg_current_snapshot()))::text as xid,
            current_setting('track_counts')::boolean as counting
     from pg_database where datname = current_database()`,
  );
  const counters = [...Map.groupBy(counting ? tables : [], groupOf)].flatMap(
    ([group, own]): Baseline["counters"] =>
      group === undefined ? [] : [[group, sum(own, ({ reads }) => reads), sum(own, ({ writes }) => writes)]],
  );
  return { baseline: { node, ...clock, counters }, tables };
}

export interface TableSize {
  oid: number;
  rows: number;
  pages: number;
  /** With indexes and TOAST. */
  bytes: number;
  indexBytes: number;
}

const BATCH = 1000;

/** A lock that was not had in time, a statement that took too long, or a table or column that was just dropped. */
export const isBusyOrGone = (error: unknown): boolean =>
  ["55P03", "57014", "42P01", "42703", "40P01"].includes(sqlState(error) ?? "");

const sizesSql = (heap: string, total: string, indexes: string) => `
  select oid, coalesce(nullif(pg_stat_get_live_tuples(oid), 0), greatest(reltuples, 0))::float8 as rows,
         coalesce(${heap}, 0)::float8 / current_setting('block_size')::integer as pages,
         coalesce(${total}, 0)::float8 as bytes, coalesce(${indexes}, 0)::float8 as "indexBytes"
  from pg_class c where oid = any($1::oid[])`;

const catalogBytes = (which: string) =>
  `(select sum(relpages) from pg_class where oid in (${which})) * current_setting('block_size')::bigint`;
const INDEXES = "select indexrelid from pg_index where indrelid = c.oid";

const ON_DISK = sizesSql("pg_relation_size(oid)", "pg_total_relation_size(oid)", "pg_indexes_size(oid)");
const AT_LAST_VACUUM = sizesSql(
  catalogBytes("c.oid"),
  catalogBytes(`${INDEXES} union all values (c.oid), (c.reltoastrelid)`),
  catalogBytes(INDEXES),
);

/** The files' sizes need a brief lock on each table. Where DDL holds one, the catalog's figures stand in. */
export async function readSizes(client: Queryable, oids: number[]): Promise<Map<number, TableSize>> {
  const sizes = new Map<number, TableSize>();
  for (let start = 0; start < oids.length; start += BATCH) {
    const batch = [oids.slice(start, start + BATCH)];
    const found = await rows<TableSize>(client, ON_DISK, batch).catch((error) =>
      isBusyOrGone(error) ? rows<TableSize>(client, AT_LAST_VACUUM, batch) : Promise.reject(error),
    );
    for (const size of found) sizes.set(size.oid, size);
  }
  return sizes;
}

export async function readDatabaseBytes(client: Queryable): Promise<number> {
  return (
    await one<{ bytes: number }>(client, "select pg_database_size(current_database())::float8 as bytes")
  ).bytes;
}

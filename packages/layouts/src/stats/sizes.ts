import { one, type Queryable, rows, sqlState } from "@reshard/postgres";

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
export const wasInTheWay = (error: unknown): boolean =>
  ["55P03", "57014", "42P01", "42703", "40P01"].includes(sqlState(error) ?? "");

const sizesSql = (heap: string, total: string, indexes: string) => `
  select oid, coalesce(nullif(pg_stat_get_live_tuples(oid), 0), greatest(reltuples, 0))::float8 as rows,
         coalesce(${heap}, 0)::float8 / current_setting('block_size')::integer as pages,
         coalesce(${total}, 0)::float8 as bytes, coalesce(${indexes}, 0)::float8 as "indexBytes"
  from pg_class c where oid = any($1::oid[])`;

const noted = (which: string) =>
  `(select sum(relpages) from pg_class where oid in (${which})) * current_setting('block_size')::bigint`;
const INDEXES = "select indexrelid from pg_index where indrelid = c.oid";

const ON_DISK = sizesSql("pg_relation_size(oid)", "pg_total_relation_size(oid)", "pg_indexes_size(oid)");
const AT_LAST_VACUUM = sizesSql(
  noted("c.oid"),
  noted(`${INDEXES} union all values (c.oid), (c.reltoastrelid)`),
  noted(INDEXES),
);

/** The files' sizes need a brief lock on each table. Where DDL holds one, the catalog's figures stand in. */
export async function readSizes(client: Queryable, oids: number[]): Promise<Map<number, TableSize>> {
  const sizes = new Map<number, TableSize>();
  for (let start = 0; start < oids.length; start += BATCH) {
    const batch = [oids.slice(start, start + BATCH)];
    const found = await rows<TableSize>(client, ON_DISK, batch).catch((error) =>
      wasInTheWay(error) ? rows<TableSize>(client, AT_LAST_VACUUM, batch) : Promise.reject(error),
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

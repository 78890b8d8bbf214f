import { type Queryable, rows } from "@reshard/postgres";
import { keyText, rowAt } from "../rows/expressions.ts";
import { fromItem } from "../rows/foreign-keys.ts";
import type { ClassedTable } from "../rows/sharding.ts";
import { type TableSize, wasInTheWay } from "./sizes.ts";

/** One key's part of a table, scaled up from a sample. */
export interface KeySample {
  key: string;
  rows: number;
  /** Of live rows only, so that the space which a move leaves behind counts for nobody. */
  bytes: number;
  /** Sampled rows that were last written within the window, its last eighth, and its last 64th. */
  recent: [number, number, number];
}

/** A row's header and its line pointer. */
const ROW_OVERHEAD = 28;
/** Past about this, values go to the TOAST table. */
const INLINE_BYTES = 2000;

/** Reads about `pages` random pages of a table. Undefined if something was in the way. */
export async function sampleTable(
  client: Queryable,
  table: ClassedTable,
  size: TableSize,
  { pages, sinceXid }: { pages: number; sinceXid: string },
): Promise<KeySample[] | undefined> {
  const row = rowAt("t");
  const fraction = Math.min(1, pages / Math.max(size.pages, 1));
  const indexRatio = size.indexBytes / Math.max(size.pages * 8192, 1);
  // pg_column_size reads a TOASTed value's size from its pointer.
  const width = table.columns.map(({ name }) => `coalesce(pg_column_size(${row(name)}), 0)::bigint`);
  const within = (part: number) =>
    `count(*) filter (where age between 0 and (select age($2::text::xid)) / ${part})`;
  const sql = `
    select key, count(*) / $1::float8 as rows,
           (sum(width) + sum(least(width, ${INLINE_BYTES})) * $3::float8) / $1::float8 as bytes,
           array[${[1, 8, 64].map(within)}]::integer[] as recent
    from (select ${keyText(table, row)} as key, ${[ROW_OVERHEAD, ...width].join(" + ")} as width, age(t.xmin)
          from ${fromItem(table)} t tablesample system (100 * $1::float8) offset 0) sampled
    where key is not null group by key`;
  return rows<KeySample>(client, sql, [fraction, sinceXid, indexRatio]).catch((error) =>
    wasInTheWay(error) ? undefined : Promise.reject(error),
  );
}

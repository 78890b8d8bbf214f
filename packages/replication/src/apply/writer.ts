import { literal } from "@reshard/postgres";
import type pg from "pg";
import { rowName } from "../rows/matching.ts";
import type { MovingTable } from "../table.ts";
import type { TableBatch } from "./batch.ts";

export interface TableWriter {
  /** Makes the temporary types in which the session is sent this table's rows. */
  setup: string;
  planning: keyof typeof PLANNING;
  statements(batch: TableBatch): pg.QueryConfig[];
}

/** A table can grow by millions of rows within one transaction, so a kept plan must never count on its being small. */
export const PLANNING = {
  "by index": "set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off",
  "by size": "set local plan_cache_mode = force_custom_plan; set local enable_seqscan = on",
};

export const MAX_NAMED_ROWS = 20;

/** Ends a statement: fails it, naming the rows, unless `hit` has the ordinal of each of the `expected` records. */
export function demandHits(
  table: MovingTable,
  records: string,
  identity: string[],
  expected: string,
): string {
  // The WAL has other shards' changes to a shared table too, so a change may rightly find no row.
  if (table.scope) return `select count(*), ${expected}::bigint from hit`;
  const { prefix, sql } = rowName(table, identity);
  return `select reshard.diverge(${literal(table.label)}, array(
      select ${literal(prefix)} || ${sql} from unnest(${records}) with ordinality s
      where s.ordinality in (select generate_series(1, ${expected}::bigint) except select ordinality from hit)
      limit ${MAX_NAMED_ROWS}))
    where (select count(*) from hit) <> ${expected}::bigint`;
}

import type { KeySample } from "@reshard/layouts";
import type { Figures } from "@reshard/units";
import { type Rates, sum, sumOf, tally } from "@reshard/units";

/** Fewer recent rows than this say too little about who wrote them. */
const ENOUGH_ROWS = 200;
/** The keys' sizes count as this many recent rows, and so decide where there are none. */
const PRIOR_ROWS = 2;

export interface TableReading extends Figures {
  sample: KeySample[] | undefined;
}

/**
 * Divides a table's rates among its keys by their rows that were written last. A row that is written
 * again and again counts once, so the shortest part of the window that has enough rows is the truest.
 */
function divideRates(sample: KeySample[], rates: Rates, into: Map<string, Figures>): void {
  const seen = (part: 0 | 1 | 2) => sum(sample, ({ recent }) => recent[part]);
  const part = ([2, 1] as const).find((short) => seen(short) >= ENOUGH_ROWS) ?? 0;
  const [allRecent, allRows] = [seen(part), sum(sample, ({ rows }) => rows)];
  for (const { key, rows, bytes, recent } of sample) {
    const share = (recent[part] + (PRIOR_ROWS * rows) / allRows) / (allRecent + PRIOR_ROWS);
    tally(into, key, { rows, bytes, reads: rates.reads * share, writes: rates.writes * share });
  }
}

/** Each key's figures, and the sum of the tables of which there is no sample. */
export function attribute(tables: TableReading[]): { keys: Map<string, Figures>; rest: Figures } {
  const keys = new Map<string, Figures>();
  const rest: Figures[] = [];
  for (const table of tables) {
    if (table.sample?.length) divideRates(table.sample, table, keys);
    else rest.push(table.sample ? { ...table, rows: 0, bytes: 0 } : table);
  }
  return { keys, rest: sumOf(rest) };
}

/** Adds `rest` to the parts in proportion to their rows, or evenly if they have none. */
export function spread(rest: Figures, parts: Figures[]): void {
  const { rows } = sumOf(parts);
  for (const part of parts) {
    const share = rows > 0 ? part.rows / rows : 1 / parts.length;
    for (const field of ["bytes", "rows", "reads", "writes"] as const) part[field] += rest[field] * share;
  }
}

import { literal, type Queryable, rows } from "@reshard/postgres";
import { columnsOf, isBuiltIn } from "../../rows/matching.ts";
import { identityColumns } from "../../rows/records.ts";
import type { MovingTable } from "../../table.ts";
import { hashOf } from "./checksum.ts";

/** Rows of a table that can be compared within one snapshot's life. `condition` means the same on both nodes. */
export interface Part {
  table: MovingTable;
  condition: string;
  /** How often the table was halved to make it. */
  depth: number;
}

/** Types that sort alike on every node. */
const ORDERED = ["int2", "int4", "int8", "numeric", "uuid", "date", "timestamp", "timestamptz", "bytea"];
const SAMPLED_BLOCKS = 500;

/** Halves a part at its key's median, so that the index finds each half, or failing that by a bit of the key's hash. */
export async function halve(
  source: Queryable,
  { table, condition, depth }: Part,
  sameEncoding: boolean,
): Promise<Part[]> {
  const identity = identityColumns(table);
  const unordered = identity.findIndex((column) => !isBuiltIn(column, ORDERED));
  const leading = table.key ? columnsOf("t", unordered < 0 ? identity : identity.slice(0, unordered)) : [];
  const median = leading.length > 0 && (await findMedian(source, table, condition, leading));
  const lower = median
    ? `(${leading}) < (${median.map(literal)})`
    : `(${hashOf(identity, sameEncoding)} >> ${32 + depth}) & 1 = 0`;
  return [lower, `not (${lower})`].map((half) => ({
    table,
    condition: `${condition} and ${half}`,
    depth: depth + 1,
  }));
}

async function findMedian(source: Queryable, table: MovingTable, condition: string, key: string[]) {
  const { name } = table.onSource;
  const percent = `least(100, 100.0 * ${SAMPLED_BLOCKS} * 8192 / (pg_relation_size(${literal(name)}) + 1))`;
  const sample = await rows<{ values: string[] }>(
    source,
    `select array[${key.map((column) => `${column}::text`)}] as values
     from only ${name} t tablesample system (${percent}) where ${condition} order by ${key}`,
  );
  const [least, median] = [sample[0]?.values, sample[sample.length >> 1]?.values];
  return String(least) === String(median) ? undefined : median;
}

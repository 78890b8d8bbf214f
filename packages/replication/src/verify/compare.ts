import { type Column, ident, literal, type Queryable, rows } from "@reshard/postgres";
import { MAX_NAMED_ROWS } from "../apply/writer.ts";
import { identityColumns } from "../rows/encode.ts";
import { columnsOf, isBuiltIn, rowName } from "../rows/matching.ts";
import { OUT_OF_TIME, REWRITTEN, type Snapshot } from "../snapshot.ts";
import type { Mismatch } from "../stream.ts";
import type { MovingTable } from "../table.ts";

/** Views of both nodes at the same point of the stream. */
interface Views {
  source: Snapshot;
  target: Snapshot;
  sameEncoding: boolean;
}

export interface BadRows {
  mismatch: Mismatch;
  /** Holds for every row that differs, and for few others. */
  condition: string;
}

type Comparison = { rows: number; badRows?: BadRows } | typeof OUT_OF_TIME | typeof REWRITTEN;

interface Tally {
  label: string;
  count: string;
  sum: string | null;
}

const ROWS_PER_BUCKET = 64;
const MAX_BUCKETS = 65_536;
const MAX_ROWS_LISTED = 100_000;

/** Compares count and hash sum inside PostgreSQL. If they differ, narrows that to buckets of keys, then to keys. */
export async function compare(views: Views, part: Part): Promise<Comparison> {
  const whole = await tallyBoth(views, [part], null);
  if (typeof whole === "symbol") return whole;
  const count = Number(whole.source[0]?.count);
  if (differing(whole).length === 0) return { rows: count };

  const identity = identityColumns(part.table);
  const size = Math.max(count, Number(whole.target[0]?.count));
  const bucketCount = Math.min(Math.ceil(size / ROWS_PER_BUCKET), MAX_BUCKETS);
  const bucket = `(${hashOf(identity, views.sameEncoding)} & 4294967295) % ${bucketCount}`;
  const buckets = await tallyBoth(views, [part], bucket);
  if (typeof buckets === "symbol") return buckets;
  const bad = differing(buckets);
  const within = (some: string[]) => `${part.condition} and ${bucket} = any('{${some}}'::bigint[])`;

  const { prefix, sql } = rowName(part.table, columnsOf("t", identity));
  const listed = bad.slice(0, Math.ceil((MAX_ROWS_LISTED * bucketCount) / size));
  const keys = await tallyBoth(views, [{ ...part, condition: within(listed) }], `${sql} collate "C"`);
  if (typeof keys === "symbol") return keys;
  const named = differing(keys).sort(new Intl.Collator("en", { numeric: true }).compare);
  const mismatch = {
    table: part.table.label,
    // Each bucket that was not listed has at least one.
    rows: named.length + bad.length - listed.length,
    keys: named.slice(0, MAX_NAMED_ROWS).map((key) => prefix + key),
  };
  return { rows: count, badRows: { mismatch, condition: within(bad) } };
}

/** Compares the parts in one statement on each node, and returns the row counts of those that are thereby proved. */
export async function findAgreeing(views: Views, parts: Part[]): Promise<Map<Part, number>> {
  const tallies = await tallyBoth(views, parts, null);
  if (typeof tallies === "symbol") return new Map();
  const bad = new Set(differing(tallies));
  const good = tallies.source.filter(({ label }) => !bad.has(label));
  return new Map(good.map(({ label, count }) => [parts[Number(label)] as Part, Number(count)]));
}

/** Without a `group`, each part has one tally, labelled with its place. */
async function tallyBoth(views: Views, parts: Part[], group: string | null) {
  const tally = (view: Snapshot, side: "onSource" | "onTarget") => {
    const selects = parts.map(
      ({ table, condition }, place) =>
        `select ${group ?? `'${place}'`} as label, count(*), sum(${hashOf(table.columns, views.sameEncoding)})
         from only ${table[side].name} t where ${table[side].moving(condition)} ${group ? "group by 1" : ""}`,
    );
    const names = parts.map(({ table }) => table[side].name);
    return view.readTables(names, (client) => rows<Tally>(client, selects.join(" union all ")));
  };
  const [source, target] = await Promise.all([
    tally(views.source, "onSource"),
    tally(views.target, "onTarget"),
  ]);
  if (source === REWRITTEN || target === REWRITTEN) return REWRITTEN;
  return source === OUT_OF_TIME || target === OUT_OF_TIME ? OUT_OF_TIME : { source, target };
}

/** The labels whose tallies are not the same on both nodes. */
function differing({ source, target }: { source: Tally[]; target: Tally[] }): string[] {
  const index = (tallies: Tally[]) =>
    new Map(tallies.map(({ label, count, sum }) => [label, `${count} ${sum}`]));
  const [ours, theirs] = [index(source), index(target)];
  return [...new Set([...ours.keys(), ...theirs.keys()])].filter(
    (label) => ours.get(label) !== theirs.get(label),
  );
}

/** Types whose own hash tells all their values apart and is the same on every node. */
const HASHED_EXACTLY = ["bool", "int2", "int4", "date", "uuid", "bytea"];

/**
 * A column's value in a form whose hash is exact. A type's own hash follows its equality, which may ignore
 * trailing zeros, spaces or case, and some types have none or hash an OID.
 */
function exactly(column: Column, sameEncoding: boolean): string {
  const value = `t.${ident(column.name)}`;
  if (isBuiltIn(column, HASHED_EXACTLY)) return value;
  // A bigint's own hash first folds its two halves into one, which makes -1 and 4294967295 alike. So does a time's.
  if (isBuiltIn(column, ["int8"])) return `hashint8extended(${value}, ${value} >> 32)`;
  if (isBuiltIn(column, ["numeric", "time", "timestamp", "timestamptz"]))
    return `${column.type.name}_send(${value})`;
  // A cast to text can lose something (char(n) does), but a record prints each field with its output function.
  const text = isBuiltIn(column, ["text", "varchar", "json", "jsonb"])
    ? `${value}::text`
    : `row(${value})::text`;
  return sameEncoding ? `${text} collate "C"` : `convert_to(${text}, 'UTF8')`;
}

/**
 * A 64-bit hash of the columns of the row `t`. A record's hash is linear in its fields' hashes, so it is
 * mixed again, as a seed, of which all bits count: otherwise a sum would not notice two rows swapping a value.
 */
export function hashOf(columns: Column[], sameEncoding: boolean): string {
  const record = `row(${columns.map((column) => exactly(column, sameEncoding))})`;
  return `hashint4extended(0, hash_record_extended(${record}, 0))`;
}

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

import type { RowsKeyspace } from "@reshard/node";
import { type Queryable, rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import { ReshardError, type Routing, shardOf } from "@reshard/shardmap";
import {
  type Baseline,
  type Figures,
  loadOf,
  noFigures,
  type Rates,
  ratesBetween,
  sum,
  sumOf,
  tally,
} from "@reshard/units";
import { isBusyOrGone, readCounters, readSizes, type TableSize } from "../counters.ts";
import type { Probe } from "../layout.ts";
import { type ClassedTable, isSharded } from "./tables/classes.ts";
import { keyText } from "./tables/expressions.ts";
import { fromItem } from "./tables/foreign-keys.ts";
import { readSharding } from "./tables/sharding.ts";

/** 16 MB from each node, however big it is. */
const SAMPLE_PAGES = 2000;
const LEAST_PAGES = 16;
const MOST_TABLES = 64;
const SAMPLING_MS = 10_000;

/** A directory may lack a key that a row has. */
function shardIfAny(routing: Routing, key: string): number {
  try {
    return shardOf(routing, key);
  } catch (error) {
    if (error instanceof ReshardError) return -1;
    throw error;
  }
}

/** PostgreSQL counts for each table, and all shards share the tables, so a sample says whose the rows and writes are. */
export async function probeRows(
  client: Queryable,
  node: string,
  keyspace: RowsKeyspace,
  shards: number[],
): Promise<Probe> {
  const sharding = await readSharding(client, keyspace);
  const leaves = sharding.tables.filter((table) => table.leaf && isSharded(table));
  const oids = new Set(leaves.map(({ oid }) => oid));

  const baseline = async () =>
    (await readCounters(client, node, sharding.schemas, ({ oid }) => (oids.has(oid) ? oid : undefined)))
      .baseline;

  async function readTables(
    since: Baseline,
    rates: ReturnType<typeof ratesBetween>,
  ): Promise<TableReading[]> {
    const sizes = await readSizes(client, [...oids]);
    const tables = leaves.flatMap((table) => {
      const size = sizes.get(table.oid);
      return size ? { table, size, ...size, reads: 0, writes: 0, ...rates.get(table.oid) } : [];
    });
    const allPages = 1 + sum(tables, ({ pages }) => pages);
    const allLoad = 1 + sum(tables, loadOf);
    const interest = (table: (typeof tables)[number]) =>
      (table.pages / allPages + loadOf(table) / allLoad) / 2;
    const deadline = performance.now() + SAMPLING_MS;
    const readings: TableReading[] = [];
    for (const entry of tables.sort((a, b) => interest(b) - interest(a))) {
      const bounds = { pages: Math.max(LEAST_PAGES, SAMPLE_PAGES * interest(entry)), sinceXid: since.xid };
      const wanted = readings.length < MOST_TABLES && performance.now() < deadline;
      readings.push({
        ...entry,
        sample: wanted ? await sampleTable(client, entry.table, entry.size, bounds) : undefined,
      });
    }
    return readings;
  }

  return {
    baseline,
    async read(since) {
      const now = await baseline();
      const rates = ratesBetween(since, now);
      const { keys, rest } = attribute(await readTables(since, rates));
      const owned = new Map<number, Figures>(shards.map((id) => [id, noFigures()]));
      // Rows of a shard that is arriving or has left are counted on its owner.
      const tenants = [...keys]
        .map(([key, figures]) => ({ ...figures, key, shard: shardIfAny(keyspace.routing, key) }))
        .filter(({ shard }) => owned.has(shard));
      for (const tenant of tenants) tally(owned, tenant.shard, tenant);
      spread(rest, [...owned.values()]);
      return {
        shards: [...owned].map(([id, figures]) => ({ ...figures, id, rated: rates.size > 0 })),
        tenants,
        seconds: now.at - since.at,
        // Taken anew, so that the samples do not pass for the application's reads.
        baseline: await baseline(),
      };
    },
  };
}

/** One key's part of a table, scaled up from a sample. */
interface KeySample {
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

/** Reads about `pages` random pages of a table. Undefined if it is locked, too slow to read, or gone. */
async function sampleTable(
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
    isBusyOrGone(error) ? undefined : Promise.reject(error),
  );
}

/** Fewer recent rows than this say too little about who wrote them. */
const ENOUGH_ROWS = 200;
/** The keys' sizes count as this many recent rows, and so decide where there are none. */
const PRIOR_ROWS = 2;

interface TableReading extends Figures {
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
function attribute(tables: TableReading[]): { keys: Map<string, Figures>; rest: Figures } {
  const keys = new Map<string, Figures>();
  const rest: Figures[] = [];
  for (const table of tables) {
    if (table.sample?.length) divideRates(table.sample, table, keys);
    else rest.push(table.sample ? { ...table, rows: 0, bytes: 0 } : table);
  }
  return { keys, rest: sumOf(rest) };
}

/** Adds `rest` to the parts in proportion to their rows, or evenly if they have none. */
function spread(rest: Figures, parts: Figures[]): void {
  const { rows } = sumOf(parts);
  for (const part of parts) {
    const share = rows > 0 ? part.rows / rows : 1 / parts.length;
    for (const field of ["bytes", "rows", "reads", "writes"] as const) part[field] += rest[field] * share;
  }
}

import { isSharded, readCounters, readSharding, readSizes, sampleTable } from "@reshard/layouts";
import type { Client, RowsKeyspace } from "@reshard/node";
import { ReshardError, type Routing, shardOf } from "@reshard/shardmap";
import type { Baseline, Figures } from "@reshard/units";
import { loadOf, noFigures, ratesBetween, sum, tally } from "@reshard/units";
import { attribute, spread, type TableReading } from "./attribute.ts";
import type { Probe } from "./probe.ts";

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
  client: Client,
  node: string,
  keyspace: RowsKeyspace,
  shards: number[],
): Promise<Probe> {
  const sharding = await readSharding(client, keyspace);
  const leaves = sharding.tables.filter((table) => table.leaf && isSharded(table));
  const oids = new Set(leaves.map(({ oid }) => oid));

  async function baseline(): Promise<Baseline> {
    const { at, era, xid, counting, tables } = await readCounters(client, sharding.schemas);
    const own = tables.filter(({ oid }) => counting && oids.has(oid));
    return { node, at, era, xid, counters: own.map(({ oid, reads, writes }) => [oid, reads, writes]) };
  }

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

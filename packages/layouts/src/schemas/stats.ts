import type { Queryable } from "@reshard/postgres";
import type { SchemasLayout } from "@reshard/shardmap";
import { schemaOf } from "@reshard/shardmap";
import type { Baseline } from "@reshard/units";
import { ratesBetween, sum } from "@reshard/units";
import type { Counters } from "../counters.ts";
import { readCounters, readSizes } from "../counters.ts";
import type { Probe } from "../layout.ts";

/** PostgreSQL counts for each table, and a table is in one shard. */
export function probeSchemas(
  client: Queryable,
  node: string,
  layout: SchemasLayout,
  shards: number[],
): Probe {
  const schemas = shards.map((id) => schemaOf(layout, id));
  const baselineOf = ({ at, era, xid, counting, tables }: Counters): Baseline => {
    const groups = counting ? [...Map.groupBy(tables, (table) => table.namespace)] : [];
    const counters: Baseline["counters"] = groups.map(([namespace, own]) => [
      namespace,
      sum(own, (table) => table.reads),
      sum(own, (table) => table.writes),
    ]);
    return { node, at, era, xid, counters };
  };
  return {
    baseline: async () => baselineOf(await readCounters(client, schemas)),
    async read(since) {
      const counters = await readCounters(client, schemas);
      const baseline = baselineOf(counters);
      const rates = ratesBetween(since, baseline);
      const oids = counters.tables.map(({ oid }) => oid);
      const sizes = await readSizes(client, oids);
      const bySchema = Map.groupBy(counters.tables, (table) => table.schema);
      const figuresOf = (id: number) => {
        const own = bySchema.get(schemaOf(layout, id)) ?? [];
        const rate = own[0] ? rates.get(own[0].namespace) : { reads: 0, writes: 0 };
        const bytes = sum(own, ({ oid }) => sizes.get(oid)?.bytes);
        const rows = sum(own, ({ oid }) => sizes.get(oid)?.rows);
        return { id, bytes, rows, reads: 0, writes: 0, ...rate, rated: rate !== undefined };
      };
      return { shards: shards.map(figuresOf), tenants: [], seconds: baseline.at - since.at, baseline };
    },
  };
}

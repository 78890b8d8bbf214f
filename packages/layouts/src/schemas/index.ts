import type { Queryable } from "@reshard/postgres";
import { type SchemasLayout, schemaOf } from "@reshard/shardmap";
import { ratesBetween, sum } from "@reshard/units";
import { readCounters, readSizes } from "../counters.ts";
import type { Layout, Probe } from "../layout.ts";
import { surveySchemas } from "./check.ts";
import { claimSchemas } from "./claim.ts";
import { schemasMigrations } from "./migrations.ts";
import { schemasMove } from "./move/index.ts";
import { addSchema, schemasRegistration } from "./registration.ts";
import { type SchemasKeyspace, schemaShards } from "./shards.ts";

/** A shard is a schema. A move makes it on the target, and at the cutover a tombstone takes its name on the source. */
export function schemasLayout(keyspace: SchemasKeyspace): Layout {
  return {
    registration: schemasRegistration(keyspace),
    checks: {
      schemasToBuild: (shards) => shards.map(({ id }) => schemaOf(keyspace.layout, id)),
      survey: (check) => surveySchemas(check, schemaShards(keyspace.layout, check.move.shards)),
      seenBySubscribers:
        "the new owner's writes until cleanup, under the old copy's schema name, unless the role owns the publication and it lists the tables by name",
    },
    move: (attempt) => schemasMove(keyspace, attempt),
    references: null,
    migrations: schemasMigrations(keyspace),
    probe: async (client, node, shards) => probeSchemas(client, node, keyspace.layout, shards),
    rules: { prepare: (map, change, fleet) => addSchema(keyspace, map, change, fleet), onNodes: null },
    recovery: {
      claim: (client, claim) => claimSchemas(client, keyspace.layout, claim),
      // A row's shard is the schema that it is in, so it cannot be in the wrong one.
      findUnfencedRows: async () => [],
    },
  };
}

/** PostgreSQL counts for each table, and a table is in one shard. */
function probeSchemas(client: Queryable, node: string, layout: SchemasLayout, shards: number[]): Probe {
  const schemas = shards.map((id) => schemaOf(layout, id));
  const read = () => readCounters(client, node, schemas, (table) => table.namespace);
  return {
    baseline: async () => (await read()).baseline,
    async read(since) {
      const { baseline, tables } = await read();
      const rates = ratesBetween(since, baseline);
      const oids = tables.map(({ oid }) => oid);
      const sizes = await readSizes(client, oids);
      const bySchema = Map.groupBy(tables, (table) => table.schema);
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

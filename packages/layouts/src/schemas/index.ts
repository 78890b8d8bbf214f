import type { Layout } from "../layout.ts";
import { schemasChecks } from "./check.ts";
import { claimSchemas } from "./claim.ts";
import type { SchemasKeyspace } from "./keyspace.ts";
import { schemasMigrations } from "./migrations.ts";
import { schemasMove } from "./move/index.ts";
import { addSchema, schemasRegistration } from "./registration.ts";
import { probeSchemas } from "./stats.ts";

/** A shard is a schema. A move makes it on the target, and at the cutover a tombstone takes its name on the source. */
export function schemasLayout(keyspace: SchemasKeyspace): Layout {
  return {
    registration: schemasRegistration(keyspace),
    checks: schemasChecks(keyspace),
    move: (attempt) => schemasMove(keyspace, attempt),
    references: null,
    migrations: schemasMigrations(keyspace),
    stats: { probe: async (client, node, shards) => probeSchemas(client, node, keyspace.layout, shards) },
    rules: { prepare: (map, change, fleet) => addSchema(keyspace, map, change, fleet), onNodes: null },
    recovery: {
      claim: (client, claim) => claimSchemas(client, keyspace.layout, claim),
      // A row's shard is the schema that it is in, so it cannot be in the wrong one.
      findUnfencedRows: async () => [],
    },
  };
}

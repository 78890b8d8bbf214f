import { findClash, type MovingShard, readOwnership, type SchemaShard } from "@reshard/node";
import { findSchemas, ident, type Queryable } from "@reshard/postgres";
import {
  type Finding,
  finding,
  type Routing,
  type SchemasLayout,
  schemaOf,
  shardCount,
} from "@reshard/shardmap";

export interface SchemasKeyspace {
  name: string;
  layout: SchemasLayout;
  routing: Routing;
}

/** Every shard's schema, by shard number. */
export function schemaNames({ layout, routing }: SchemasKeyspace): string[] {
  return Array.from({ length: shardCount(routing) }, (_, shard) => schemaOf(layout, shard));
}

export function schemaShards(layout: SchemasLayout, shards: MovingShard[]): SchemaShard[] {
  return shards.map((shard) => ({ ...shard, schema: schemaOf(layout, shard.id) }));
}

/** The shards' names must be free on the target: absent, an empty schema, or a tombstone. */
export async function checkVacancy(
  client: Queryable,
  node: string,
  keyspace: string,
  shards: SchemaShard[],
): Promise<Finding[]> {
  const schemas = shards.map((shard) => shard.schema);
  const known = await readOwnership(client);
  const clash =
    findClash(known, keyspace, shards) ??
    known.find((row) => row.owned && schemas.includes(row.schema ?? ""));
  const occupied = (await findSchemas(client, schemas)).filter(
    (found) => found.holdsObjects && !found.tombstone,
  );
  const findings = occupied.map(({ name }) =>
    finding(
      "target-not-empty",
      name,
      `Schema ${ident(name)} on node ${node} already holds tables or other objects.`,
      "reshard overwrites nothing. Rename or drop that schema, or choose another node.",
    ),
  );
  if (!clash?.schema) return findings;
  const message = `Node ${node} already has schema ${ident(clash.schema)} as shard ${clash.shard} of keyspace ${clash.keyspace}.`;
  const hint = "Choose another node. If the map says otherwise, run reshard doctor.";
  return [...findings, finding("schema-taken", clash.schema, message, hint)];
}

import type { SchemaShard } from "@reshard/node";
import { findClash, readOwnership } from "@reshard/node";
import type { SchemaAccess, Table } from "@reshard/postgres";
import { findSchemas, ident, type Queryable, rows } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";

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
  const findings = occupied.map(({ name }) => ({
    code: "target-not-empty",
    object: name,
    message: `Schema ${ident(name)} on node ${node} already holds tables or other objects.`,
    hint: "reshard overwrites nothing. Rename or drop that schema, or choose another node.",
  }));
  if (!clash?.schema) return findings;
  const message = `Node ${node} already has schema ${ident(clash.schema)} as shard ${clash.shard} of keyspace ${clash.keyspace}.`;
  const hint = "Choose another node. If the map says otherwise, run reshard doctor.";
  return [...findings, { code: "schema-taken", object: clash.schema, message, hint }];
}

export async function checkOwners(
  client: Queryable,
  node: string,
  owned: (Table | SchemaAccess)[],
): Promise<Finding[]> {
  const missing = await rows<{ name: string }>(
    client,
    "select name from unnest($1::text[]) name where not exists (select from pg_roles where rolname = name)",
    [[...new Set(owned.map((object) => object.owner))]],
  );
  return missing.map(({ name }) => ({
    code: "missing-role",
    object: name,
    message: `Role ${ident(name)} owns a part of the shard and does not exist on node ${node}.`,
    hint: "Create the role there, and grant it to the node's role.",
  }));
}

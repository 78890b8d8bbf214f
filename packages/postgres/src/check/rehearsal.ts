import type { Finding } from "@reshard/shardmap";
import { matchAccessSql, readAccess, type SchemaAccess } from "../catalog/access.ts";
import type { Extension } from "../catalog/dependencies.ts";
import { findSchemas } from "../catalog/schemas.ts";
import { admitOwnersSql, createExtensionsSql, findMissingExtensions } from "../definition/foundation.ts";
import type { SchemaObject } from "../definition/objects.ts";
import { ident, messageOf, type Queryable, sqlState, transaction } from "../sql.ts";
import { checkPrivileges } from "./source.ts";

/** One transaction cannot lock many more objects than this under the server's default settings. */
const MAX_OBJECTS = 1000;

export interface Rehearsed {
  access: SchemaAccess[];
  extensions: Extension[];
  objects: SchemaObject[];
}

/** Builds the shard's definition on the target in a transaction that is rolled back. */
export async function rehearse(client: Queryable, node: string, shard: Rehearsed): Promise<Finding[]> {
  const bounds = { begin: "begin; set local lock_timeout = '2s'", end: "rollback" };
  try {
    return await transaction(client, () => build(client, node, shard), bounds);
  } catch (error) {
    if (!sqlState(error)) throw error;
    const message = `The shard's definition cannot be made on node ${node}: ${messageOf(error)}`;
    const hint =
      "Give the target what the shard needs (roles, extensions, tablespaces, shared types), and its role the rights.";
    return [{ code: "definition-rejected", object: node, message, hint }];
  }
}

async function build(
  client: Queryable,
  node: string,
  { access, extensions, objects }: Rehearsed,
): Promise<Finding[]> {
  const schemas = access.map(({ schema }) => schema);
  const vacate = (await findSchemas(client, schemas)).map(
    ({ name }) => `alter schema ${ident(name)} rename to ${ident(`reshard_${crypto.randomUUID()}`)};`,
  );
  await client.query(
    [
      ...vacate,
      ...schemas.map((schema) => `create schema ${ident(schema)};`),
      createExtensionsSql(await findMissingExtensions(client, extensions)),
      admitOwnersSql(objects),
      ...objects.slice(0, MAX_OBJECTS).map((object) => object.create),
    ].join("\n"),
  );
  const made = await readAccess(client, schemas);
  await client.query(made.map((current, i) => matchAccessSql(current, access[i] as SchemaAccess)).join(""));
  return checkPrivileges(client, node, schemas);
}

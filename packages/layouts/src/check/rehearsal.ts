import { setTimeout as sleep } from "node:timers/promises";
import { readMembership, withInstalled } from "@reshard/node";
import type { Extension, SchemaObject } from "@reshard/postgres";
import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  findSchemas,
  ident,
  isLockTimeout,
  matchAccessSql,
  messageOf,
  type Queryable,
  readAccess,
  type SchemaAccess,
  sqlState,
  transaction,
} from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { lookupsSql } from "../rows/fence.ts";
import type { Sharding } from "../rows/sharding.ts";
import { checkPrivileges } from "./source.ts";

/** One transaction cannot lock many more objects than this under the server's default settings. */
const MAX_OBJECTS = 1000;
/** Another check or move that makes the same schema or extension is in the way until its transaction ends. */
const BUSY_FOR_MS = 30_000;

export interface Rehearsed {
  access: SchemaAccess[];
  extensions: Extension[];
  objects: SchemaObject[];
  /** In the `rows` layout, where schemas that the target has stay in place. */
  sharding?: Sharding | undefined;
}

/** Builds the shard's definition on the target in a transaction that is rolled back. */
export async function rehearse(client: Queryable, node: string, shard: Rehearsed): Promise<Finding[]> {
  const work = () => build(client, node, shard);
  for (const giveUpAt = performance.now() + BUSY_FOR_MS; ; await sleep(100)) {
    try {
      // The tables' policies may call reshard's functions.
      return await (shard.sharding
        ? withInstalled(client, work, "rollback")
        : transaction(client, work, { end: "rollback" }));
    } catch (error) {
      if (!sqlState(error)) throw error;
      if (!isLockTimeout(error) || performance.now() >= giveUpAt) return [rejected(node, error)];
    }
  }
}

function rejected(node: string, error: unknown): Finding {
  const message = `The shard's definition cannot be made on node ${node}: ${messageOf(error)}`;
  const hint = isLockTimeout(error)
    ? "End the long transaction there that holds a lock which it needs, and send the request again."
    : "Give the target what the shard needs (roles, extensions, tablespaces, shared types), and its role the rights.";
  return { code: "definition-rejected", object: node, message, hint };
}

async function build(
  client: Queryable,
  node: string,
  { access, extensions, objects, sharding }: Rehearsed,
): Promise<Finding[]> {
  // Another move may have begun to make the same tables since the target was surveyed.
  if (sharding && (await readMembership(client, sharding.keyspace.name))) return [];
  const schemas = access.map(({ schema }) => schema);
  const vacate = (sharding ? [] : await findSchemas(client, schemas)).map(
    ({ name }) => `alter schema ${ident(name)} rename to ${ident(`reshard_${crypto.randomUUID()}`)};`,
  );
  await client.query(
    [
      "set local lock_timeout = '2s';",
      sharding ? lookupsSql(sharding) : "",
      ...vacate,
      ...schemas.map((schema) => `create schema if not exists ${ident(schema)};`),
      createExtensionsSql(await findMissingExtensions(client, extensions)),
      admitOwnersSql(objects),
      ...objects.slice(0, MAX_OBJECTS).map((object) => object.create),
    ].join("\n"),
  );
  const made = await readAccess(client, schemas);
  await client.query(made.map((current, i) => matchAccessSql(current, access[i] as SchemaAccess)).join(""));
  return checkPrivileges(client, node, schemas);
}

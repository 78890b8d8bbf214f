import type { SchemaObject } from "@reshard/postgres";
import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  ident,
  isLockTimeout,
  matchAccessSql,
  messageOf,
  readAccess,
  readDependencies,
  retry,
  sqlState,
} from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import type { CheckContext, MoveSurvey } from "../layout.ts";
import { checkPrivileges } from "./privileges.ts";

/** One transaction cannot lock many more objects than this under the server's default settings. */
const MAX_OBJECTS = 1000;

/** Another check or move that makes the same schema or extension is in the way until its transaction ends. */
const BUSY_FOR_MS = 30_000;

/** Builds the shards' definition on the target, inside the layout's transaction that is rolled back. */
export async function rehearseDefinition(
  { move, source, target }: CheckContext,
  rehearse: NonNullable<MoveSurvey["rehearse"]>,
  schemas: string[],
  objects: SchemaObject[],
): Promise<Finding[]> {
  const access = await readAccess(source, schemas);
  const { extensions } = await readDependencies(source, schemas);
  const build = async (setupSql: string) => {
    await target.query(
      [
        "set local lock_timeout = '2s';",
        setupSql,
        ...schemas.map((schema) => `create schema if not exists ${ident(schema)};`),
        createExtensionsSql(await findMissingExtensions(target, extensions)),
        admitOwnersSql(objects),
        ...objects.slice(0, MAX_OBJECTS).map((object) => object.create),
      ].join("\n"),
    );
    const made = await readAccess(target, schemas);
    await target.query(made.map((current, i) => matchAccessSql(current, access[i] ?? current)).join(""));
    return checkPrivileges(target, move.target.name, schemas);
  };
  const whileBusy = { timeoutMs: BUSY_FOR_MS, maxDelayMs: 100, shouldRetry: isLockTimeout };
  return retry(() => rehearse(build), whileBusy).catch((error) =>
    sqlState(error) ? [rejected(move.target.name, error)] : Promise.reject(error),
  );
}

function rejected(node: string, error: unknown): Finding {
  const message = `The shard's definition cannot be made on node ${node}: ${messageOf(error)}`;
  const hint = isLockTimeout(error)
    ? "End the long transaction there that holds a lock which it needs, and send the request again."
    : "Give the target what the shard needs (roles, extensions, tablespaces, shared types), and its role the rights.";
  return { code: "definition-rejected", object: node, message, hint };
}

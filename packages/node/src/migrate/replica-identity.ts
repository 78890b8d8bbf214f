import { literal, type Queryable, RELATIONS, rows, type Standalone, type Statement } from "@reshard/postgres";
import { isInstalled } from "../schema/format.ts";
import { execute, type SessionSettings, StatementFailed } from "./session.ts";

// While reshard publishes a table, PostgreSQL refuses its UPDATE and DELETE unless it has a replica identity.
// A migration must get past that on a node that has no event trigger.

const NO_REPLICA_IDENTITY = "55000";

/** Returns a function that runs a statement, and then does what reshard's event trigger does after DDL. */
export async function withAfterDdl(client: Queryable, settings: SessionSettings) {
  const installed = await isInstalled(client);
  return async (statement: Statement) => {
    await execute(client, statement, settings);
    if (installed && !statement.isSetting && statement.writes.length === 0)
      await execute(
        client,
        { ...statement, sql: `select reshard.after_ddl(${literal(statement.sql)})` },
        settings,
      );
  };
}

/** The table whose replica identity the statement takes away in transactions of its own. Needs the migration's search_path. */
export async function findLosingIdentity(client: Queryable, statement: Standalone): Promise<number[]> {
  if (statement.kind !== "dropIndex") return [];
  const sql = "select indrelid as oid from pg_index where indexrelid = to_regclass($1) and indisreplident";
  return (await rows<{ oid: number }>(client, sql, [statement.index])).map(({ oid }) => oid);
}

/** The message of a failure that may be for want of a replica identity, such as inside a DO block, where nothing can step in. */
export function replicaIdentityError(error: unknown): string | undefined {
  return error instanceof StatementFailed && error.cause.code === NO_REPLICA_IDENTITY
    ? error.message
    : undefined;
}

/** The error has no field for its table, and the message's language and quotation marks are the server's. */
export async function findNamedIn(client: Queryable, schemas: string[], message: string): Promise<number[]> {
  const names = [...message.matchAll(/["«»]\s*(.+?)\s*["«»]/g)].map(([, name]) => name);
  const sql = `select oid from (${RELATIONS}) c where relname = any($2::text[])`;
  return (await rows<{ oid: number }>(client, sql, [schemas, names])).map(({ oid }) => oid);
}

/** Gives those of the tables that reshard publishes REPLICA IDENTITY FULL, until it no longer does. */
export async function widenPublished(client: Queryable, tables: number[]): Promise<void> {
  if (tables.length === 0 || !(await isInstalled(client))) return;
  await client.query(
    "select reshard.widen_published(t) from (select distinct t from reshard.published_tables() t where t = any($1::oid[])) tables",
    [tables],
  );
}

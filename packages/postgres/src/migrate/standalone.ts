import { type Queryable, rows } from "../sql.ts";
import type { Standalone } from "./statement.ts";

// A statement such as CREATE INDEX CONCURRENTLY has no transaction to roll back, so a try that breaks off leaves
// traces. These functions find and remove them. They run under the migration's search_path, which
// finds pg_catalog first unless it is told otherwise.

const names = async (client: Queryable, sql: string, values: unknown[] = []) =>
  (await rows<{ name: string }>(client, sql, values)).map(({ name }) => name);

const INDEXES =
  "select indexrelid::regclass::text as name from pg_index join pg_class i on i.oid = indexrelid";
const OF_TABLE = `${INDEXES} where indrelid = to_regclass($1) and relname = coalesce($2, relname)`;
const ATTACHED = `select 'attached' as name from pg_inherits
  where inhparent = to_regclass($1) and inhrelid = to_regclass($2)`;
const REBUILDS = `${INDEXES} where not indisvalid and relname ~ '_cc(new|old)[0-9]*$'
  and relnamespace::regnamespace::text = any(array(select quote_ident(s) from unnest($1::text[]) s))`;

/** What the statement is about to change, by names, as OIDs would not survive a move. */
export async function readState(
  client: Queryable,
  statement: Standalone,
  schemas: string[],
): Promise<string[]> {
  switch (statement.kind) {
    case "createIndex": {
      // IF NOT EXISTS would take an invalid index of the name for the real one.
      const filter = statement.index === undefined ? "" : " and indisvalid";
      return names(client, OF_TABLE + filter, [statement.table, statement.index]);
    }
    case "dropIndex":
      return names(client, `${INDEXES} where indexrelid = to_regclass($1)`, [statement.index]);
    case "detach":
      return names(client, ATTACHED, [statement.table, statement.partition]);
    case "reindex":
      return names(client, REBUILDS, [schemas]);
    case "upkeep":
      return [];
  }
}

/** Clears away what a broken try has left, given what `readState` found before it, and says whether the statement's work is done. */
export async function recoverStatement(
  client: Queryable,
  statement: Standalone,
  schemas: string[],
  found: string[],
): Promise<boolean> {
  const fresh = (now: string[]) => now.filter((name) => !found.includes(name));
  const drop = async (indexes: string[]) => {
    for (const index of fresh(indexes)) await client.query(`drop index concurrently if exists ${index}`);
  };
  if (statement.kind === "createIndex") {
    await drop(await names(client, `${OF_TABLE} and not indisvalid`, [statement.table, statement.index]));
    return fresh(await readState(client, statement, schemas)).length > 0;
  }
  if (statement.kind === "reindex") {
    await drop(await readState(client, statement, schemas));
    return false;
  }
  if (statement.kind === "detach") {
    const { table, partition } = statement;
    const pending = await names(client, `${ATTACHED} and inhdetachpending`, [table, partition]);
    if (pending.length > 0) await client.query(`alter table ${table} detach partition ${partition} finalize`);
  }
  return found.length > 0 && (await readState(client, statement, schemas)).length === 0;
}

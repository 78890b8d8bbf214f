import { type Database, findClient, run, withSession } from "@reshard/testkit";
import pg from "pg";

export const quote = pg.escapeIdentifier;

const PRINT_ALIKE = `set timezone = 'UTC'; set datestyle = 'ISO, MDY'; set intervalstyle = postgres;
  set extra_float_digits = 3; set bytea_output = hex; set search_path = ''; set client_encoding = 'UTF8'`;

export type Contents = Record<string, string[]>;

/** Each table's own rows as sorted text, with columns in the order of their names and long rows as digests. */
export function rowsOf(node: Database, schema: string): Promise<Contents> {
  return withSession(node.url, async (client) => {
    await client.query(PRINT_ALIKE);
    const { rows: tables } = await client.query(
      `select relname, format($$select case when length(r) < 500 then r else left(r, 40) || md5(convert_to(r, 'UTF8')) end as r
                from (select row(%s)::text collate "C" as r from only %s offset 0) rows$$,
                (select string_agg(quote_ident(attname), ',' order by convert_to(attname, 'UTF8')) from pg_attribute
                 where attrelid = c.oid and attnum > 0 and not attisdropped), c.oid::regclass) as sql
       from pg_class c where relnamespace = $1::regnamespace and (relkind = 'r' or relkind = 'm' and relispopulated)`,
      [quote(schema)],
    );
    const contents: Contents = {};
    for (const { relname, sql } of tables)
      contents[relname] = (await client.query(sql)).rows.map(({ r }) => r).sort();
    return contents;
  });
}

/** What `pg_dump --schema-only` prints. During a move, `unfenced` leaves out the move's own triggers. */
export async function definitionOf(
  node: Database,
  schema: string,
  { major = node.major, unfenced = false } = {},
) {
  const url = new URL(node.url);
  const env = { ...process.env, PGPASSWORD: decodeURIComponent(url.password) };
  url.password = "";
  const args = ["--schema-only", "--encoding=UTF8", `--schema=${quote(schema)}`, `--dbname=${url}`];
  return (await run(await findClient("pg_dump", major), args, { env }))
    .split("\n")
    .filter((line) => !/^(--|\\(un)?restrict |$)/.test(line))
    .filter((line) => !(unfenced && /TRIGGER reshard_[0-9a-f]{12}\b/.test(line)))
    .join("\n");
}

/** Each table's identity and file. A table that is copied again gets new ones. */
export async function filesOf(node: Database, schema: string): Promise<Record<string, string>> {
  const found = await node.query(
    `select relname, oid || '/' || relfilenode as file from pg_class where relnamespace = $1::regnamespace and relkind = 'r'`,
    [quote(schema)],
  );
  return Object.fromEntries(found.map(({ relname, file }) => [relname, file]));
}

/** "ok", or the SQLSTATE with which the statement fails. */
export function outcomeOf(session: Pick<Database, "query"> | pg.Client, sql: string): Promise<string> {
  return (session as Database).query(sql).then(
    () => "ok",
    (error) => error.code ?? error.message,
  );
}

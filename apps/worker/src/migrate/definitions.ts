import { catalogQuery, ident, literal, type Queryable, rows, transaction } from "@reshard/postgres";

const QUERY = catalogQuery(new URL("definitions.sql", import.meta.url));

/** Each object in the schemas with its definition, in words that are the same for shards that are alike. */
export async function readDefinitions(client: Queryable, schemas: string[]): Promise<Map<string, string>> {
  // PostgreSQL leaves out the schema of whatever the path finds. Printing a view locks its tables.
  const path = literal(schemas.length === 1 ? ident(...schemas) : "");
  const begin = `begin read only; select set_config('search_path', ${path}, true); set local lock_timeout = '10s'`;
  const found = await transaction(
    client,
    () => rows<{ object: string; definition: string }>(client, QUERY, [schemas]),
    { begin },
  );
  return new Map(found.map(({ object, definition }) => [object, definition]));
}

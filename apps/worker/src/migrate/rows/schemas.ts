import { tableNames } from "@reshard/layouts";
import { type Queryable, rows } from "@reshard/postgres";
import type { RowsLayout } from "@reshard/shardmap";

/** The schemas that a layout names and that exist, whether or not they have its tables yet. */
export async function findLayoutSchemas(client: Queryable, layout: RowsLayout): Promise<string[]> {
  const found = await rows<{ name: string }>(
    client,
    `select nspname as name from pg_namespace where exists (
       select from unnest($1::text[]) t where starts_with(t, nspname || '.') or starts_with(t, quote_ident(nspname) || '.'))
     order by 1`,
    [tableNames(layout)],
  );
  return found.map(({ name }) => name);
}

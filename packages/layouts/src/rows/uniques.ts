import { type Queryable, rows } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { decidingColumns } from "./expressions.ts";
import { isSharded, labelOf, type Sharding } from "./sharding.ts";

export interface LooseUnique {
  table: string;
  index: string;
  columns: string[];
  deferrable: boolean;
  /** A column gets its value from a sequence or a uuid function, so two nodes will not give the same. */
  generated: boolean;
}

/** The unique and exclusion constraints that lack the shard key. Each node can enforce them only on its own rows. */
export async function findLooseUniques(client: Queryable, { tables }: Sharding): Promise<LooseUnique[]> {
  const sharded = new Map(tables.filter(isSharded).map((table) => [table.oid, table]));
  const found = await rows<Omit<LooseUnique, "table"> & { oid: number }>(
    client,
    `select indrelid as oid, c.relname as index, not indimmediate as deferrable, k.columns,
            k.generated and not indisexclusion as generated
     from pg_index join pg_class c on c.oid = indexrelid, lateral (
       select array_agg(coalesce(attname::text, pg_get_indexdef(indexrelid, place + 1, true)) order by place) as columns,
              coalesce(bool_or(attidentity <> '' or pg_get_expr(adbin, adrelid) ~ '(nextval|uuid\\w*)\\('), false) as generated
       from generate_series(0, indnkeyatts - 1) place
       left join pg_attribute on attrelid = indrelid and attnum = indkey[place]
       left join pg_attrdef on adrelid = attrelid and adnum = attnum) k
     where indrelid = any($1::oid[]) and (indisunique or indisexclusion) and not c.relispartition
     order by indrelid, c.relname`,
    [[...sharded.keys()]],
  );
  return found.flatMap(({ oid, ...unique }) => {
    const table = sharded.get(oid);
    const tied = !table || decidingColumns(table).every((column) => unique.columns.includes(column));
    return tied ? [] : { table: labelOf(table), ...unique };
  });
}

export function describeLooseUnique({ table, index, columns }: LooseUnique): Finding {
  return {
    code: "unique-without-key",
    object: table,
    message: `${index} on ${table} (${columns.join(", ")}) lacks the shard key, so two nodes can each accept the same value.`,
    hint: "Add the key to it, or keep the values apart in the application. A move stops at rows that collide.",
  };
}

import type { RowsKeyspace } from "@reshard/node";
import { ident, literal, one, type Queryable, rows } from "@reshard/postgres";
import { type Finding, shardCount } from "@reshard/shardmap";
import { decidingColumns, isAmong, keyText, rowAt, shardOfText } from "../rows/expressions.ts";
import { fromItem } from "../rows/foreign-keys.ts";
import { type ClassedTable, labelOf } from "../rows/sharding.ts";

const EXAMPLES = 5;

export async function holdsRows(client: Queryable, table: ClassedTable): Promise<boolean> {
  return (await rows(client, `select from ${fromItem(table)} limit 1`)).length > 0;
}

/** Names some rows of a sharded table that are in the `foreign` shards. Needs the `reshard` schema. */
export async function findMisplacedRows(
  client: Queryable,
  node: string,
  { routing }: RowsKeyspace,
  table: ClassedTable,
  foreign: number[],
): Promise<Finding[]> {
  const row = rowAt("t");
  const deciding = decidingColumns(table);
  // A row that has a parent is misplaced only if the parent is.
  const scope =
    table.class.kind === "via" ? `(${deciding.map((name) => `${row(name)} is null`).join(" or ")})` : "true";
  const naming = table.key?.map(({ name }) => name) ?? deciding;
  const text = keyText(table, row);
  const found = await rows<{ row: string; key: string; shard: number }>(
    client,
    `select ${literal(`(${naming.join(", ")})=`)} || row(${naming.map(row)})::text as row,
            ${text} as key, ${shardOfText(routing, text)} as shard
     from ${fromItem(table)} t where ${scope} and ${isAmong(routing, foreign, table, scope)} limit ${EXAMPLES}`,
  );
  return found.map(({ row, key, shard }) => ({
    code: "misplaced-row",
    object: labelOf(table),
    message: `Row ${row} in ${labelOf(table)} on node ${node} has key ${JSON.stringify(key)}, which ${shard < shardCount(routing) ? `is in shard ${shard}, and that shard is placed on another node` : "the routing gives no shard"}.`,
    hint: "Give the routing and the placement by which the data was split, or put the row on its shard's node.",
  }));
}

/** Equal on two nodes if the table has the same rows there. Null if it has none. */
export async function sumRows(client: Queryable, table: ClassedTable): Promise<string | null> {
  const columns = table.columns.map(({ name }) => ident("t", name)).sort();
  const digest = `sha256(convert_to(row(${columns})::text, 'UTF8'))`;
  const { sum } = await one<{ sum: string | null }>(
    client,
    `select count(*) || '/' || sum(('x' || encode(substr(${digest}, 1, 8), 'hex'))::bit(64)::bigint) as sum
     from ${fromItem(table)} t`,
  );
  return sum;
}

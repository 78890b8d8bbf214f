import { exists, ident, literal, one, type Queryable, type Table } from "@reshard/postgres";
import { hashOf, type RowValues, rowAt } from "@reshard/replication";
import { KEY_SEPARATOR, type Routing, shardCount } from "@reshard/shardmap";
import { type ClassedTable, decidingColumns, keyTypeOf } from "./classes.ts";
import { fromItem } from "./foreign-keys.ts";
import { isInline, shardOfText } from "./rule.ts";

/** The condition that `row` of a via table refers to the parent whose key has the values `parentKey`. */
export function matchesParentKey(table: ClassedTable, row: RowValues, parentKey: string[]): string {
  const key = (table.class.kind === "via" && table.class.parent.key) || [];
  const columns = decidingColumns(table);
  return key
    .map(
      ({ operatorSchema, operator }, i) =>
        `${parentKey[i]} operator(${ident(operatorSchema)}.${operator}) ${row(columns[i] ?? "")}`,
    )
    .join(" and ");
}

/**
 * One key column as text. A time is given in seconds, as its own text depends on the session's TimeZone and
 * DateStyle.
 */
export function partText(table: ClassedTable, row: RowValues, name: string): string {
  const isTime = table.columns.some((column) => column.name === name && keyTypeOf(column) === "time");
  return isTime ? `round(extract(epoch from ${row(name)}), 6)::text` : `${row(name)}::text`;
}

/**
 * The canonical text of a row's shard key. A NULL key or foreign key counts as the empty text.
 * The whole is NULL only for a row whose parent is not on this node.
 */
export function keyText(table: ClassedTable, row: RowValues): string {
  const values = decidingColumns(table).map(row);
  if (table.class.kind !== "via") {
    const parts = decidingColumns(table).map(
      (name) => `coalesce(${partText(table, row, name)} collate "C", '')`,
    );
    return `(${parts.join(` || ${literal(KEY_SEPARATOR)} || `)})`;
  }
  const { parent } = table.class;
  const alias = `parent_${parent.depth}`;
  const parentKey = parent.key?.map(({ name }) => rowAt(alias)(name)) ?? [];
  return `(case when ${values.map((value) => `${value} is null`).join(" or ")} then '' else (
    select ${keyText(parent, rowAt(alias))} from ${fromItem(parent)} ${alias} where ${matchesParentKey(table, row, parentKey)}) end)`;
}

/** The condition that a key's shard is among `shards`. It is NULL where the key's text is. */
export function textInShards(routing: Routing, shards: number[], text: string): string {
  const bits = Buffer.alloc((shardCount(routing) >> 3) + 1);
  for (const shard of shards) bits[shard >> 3] = (bits[shard >> 3] ?? 0) | (1 << (shard & 7));
  return `(get_bit(decode('${bits.toString("hex")}', 'hex'), ${shardOfText(routing, text)}) = 1)`;
}

/** The condition that the row `t` is in one of `shards`, for a scan of the many rows that meet `scope`. */
export function isAmong(routing: Routing, shards: number[], table: ClassedTable, scope = "true"): string {
  const text = keyText(table, rowAt("t"));
  if (isInline(routing) && routing.hash === "hashtext")
    return `${textInShards(routing, shards, text)} is true`;
  // A shard from PL/pgSQL is worth computing only once for each key. OFFSET keeps the planner from moving it
  // below the DISTINCT, and IS TRUE from making a nested loop of what should be a hashed lookup.
  const keys = `select distinct ${text} as key from ${fromItem(table)} t where ${scope} offset 0`;
  return `(${text} in (select key from (${keys}) keys where ${textInShards(routing, shards, "key")})) is true`;
}

/** The text by which a message names the row at `alias`, such as `(id)=(7)`. */
export function rowLabel(alias: string, columns: string[]): string {
  return `${literal(`(${columns.join(", ")})=`)} || row(${columns.map(rowAt(alias))})::text`;
}

/** Whether the table has a row `t` that meets `condition`. */
export async function hasRows(
  client: Queryable,
  table: Pick<Table, "schema" | "name" | "leaf">,
  condition = "true",
) {
  return exists(client, `select from ${fromItem(table)} t where ${condition} limit 1`);
}

/** Equal on two nodes if the table has the same rows there. Null if it has none. */
export async function sumRows(client: Queryable, table: ClassedTable): Promise<string | null> {
  // The nodes may have the columns in another order, and databases in another encoding.
  const columns = table.columns.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const { sum } = await one<{ sum: string | null }>(
    client,
    `select count(*) || '/' || sum(${hashOf(columns, false)}) as sum from ${fromItem(table)} t`,
  );
  return sum;
}

export async function findFilled(
  client: Queryable,
  tables: ClassedTable[],
): Promise<ClassedTable | undefined> {
  for (const table of tables) if (await hasRows(client, table)) return table;
}

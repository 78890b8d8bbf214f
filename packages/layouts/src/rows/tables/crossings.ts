import { type Queryable, rows } from "@reshard/postgres";
import { rowAt } from "@reshard/replication";
import { type Finding, finding } from "@reshard/shardmap";
import { byOid, type ClassedTable, decidingColumns, isSharded, labelOf } from "./classes.ts";
import { keyText, rowLabel, textInShards } from "./expressions.ts";
import { type ForeignKey, fromItem, refersTo } from "./foreign-keys.ts";
import type { Sharding } from "./sharding.ts";

/**
 * A foreign key to a sharded table whose two rows may have different shard keys. `child` is undefined outside the
 * keyspace.
 */
interface LooseKey {
  key: ForeignKey;
  child: ClassedTable | undefined;
  parent: ClassedTable;
}

export function looseKeys({ tables, foreignKeys }: Sharding): LooseKey[] {
  const tableOf = byOid(tables);
  return foreignKeys.flatMap((key) => {
    const [child, parent] = [tableOf.get(key.child.oid), tableOf.get(key.parent.oid)];
    return parent && isSharded(parent) && !(child && holdsTogether(key, child, parent))
      ? [{ key, child, parent }]
      : [];
  });
}

/** Whether both rows are always in one shard: the key pairs the columns that decide it, or is the child's `via`. */
function holdsTogether(key: ForeignKey, child: ClassedTable, parent: ClassedTable): boolean {
  const pairs = (theirs: string[]) =>
    decidingColumns(child).every(
      (column, i) => key.parent.columns[key.child.columns.indexOf(column)] === theirs[i],
    );
  if (child.class.kind === "keyed") return parent.class.kind === "keyed" && pairs(decidingColumns(parent));
  if (child.class.kind !== "via") return false;
  if (child.class.parent.oid === parent.root && pairs(parent.key?.map(({ name }) => name) ?? [])) return true;
  return (
    parent.class.kind === "via" &&
    parent.class.parent.oid === child.class.parent.oid &&
    pairs(decidingColumns(parent))
  );
}

interface CrossingRow {
  /** The child's table, or its partition. */
  table: string;
  child: string;
  childKey: string | null;
  parent: string;
  parentKey: string;
}

const EXAMPLES = 5;

/** Rows that refer to a row with another shard key. `condition` is given the SQL of the two keys' texts. */
export function findCrossingRows(
  client: Queryable,
  { key, child, parent }: LooseKey,
  condition: (childKey: string, parentKey: string) => string = () => "true",
): Promise<CrossingRow[]> {
  const childKey = child && isSharded(child) ? keyText(child, rowAt("c")) : "null::text";
  // OFFSET keeps the hashes in `condition` for the few rows whose keys differ.
  return rows(
    client,
    `select * from (
       select c.tableoid::regclass::text as table,
              ${rowLabel("c", child?.key?.map(({ name }) => name) ?? key.child.columns)} as child, ${childKey} as "childKey",
              ${rowLabel("p", key.parent.columns)} as parent, ${keyText(parent, rowAt("p"))} as "parentKey"
       from ${fromItem(key.child)} c join ${fromItem(key.parent)} p on ${refersTo(key, "c", "p")}
       where ${childKey} is distinct from ${keyText(parent, rowAt("p"))} offset 0
     ) pairs where ${condition('"childKey"', '"parentKey"')} limit ${EXAMPLES}`,
  );
}

/** Finds the rows that a foreign key ties together, and of which only one is in `shards`. */
export async function checkParting(
  client: Queryable,
  sharding: Sharding,
  loose: LooseKey,
  shards: number[],
): Promise<Finding[]> {
  const moves = (text: string) => `(${textInShards(sharding.keyspace.routing, shards, text)} is true)`;
  const found = await findCrossingRows(
    client,
    loose,
    (child, parent) => `${moves(child)} <> ${moves(parent)}`,
  );
  return found.map((row) =>
    finding(
      "foreign-key-crosses",
      row.table,
      `${describeCrossing(loose, row)}, and the move would part them.`,
      "Correct the row, move both shards together, or drop the foreign key.",
    ),
  );
}

export function describeCrossing({ key }: LooseKey, row: CrossingRow): string {
  const of = row.childKey === null ? "" : ` of key ${row.childKey}`;
  return `Row ${row.child} in ${row.table}${of} refers by ${key.name} to row ${row.parent} in ${labelOf(key.parent)} of key ${row.parentKey}`;
}

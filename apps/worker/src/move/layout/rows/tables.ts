import {
  type ClassedTable,
  decidingColumns,
  isAmong,
  isSharded,
  keyText,
  matchesParentKey,
  type Sharding,
  textInShards,
} from "@reshard/layouts";
import { tableKey } from "@reshard/postgres";
import { type MovingTable, rowAt, wholeTable } from "@reshard/replication";

export interface Travel {
  shards: number[];
  /** The target has other rows in these tables. If it has none, the reference tables travel too. */
  shared: boolean;
  /** The target's own tables, if the move does not make them. */
  twins: Sharding | undefined;
}

export function travelling({ tables }: Sharding, shared: boolean): ClassedTable[] {
  return tables.filter((table) => isSharded(table) || (table.class.kind === "reference" && !shared));
}

/** The rows of a copy are trusted only while both tables, and the rule that picks the rows, stay as they were. */
export function versionOf(table: ClassedTable, twins: Map<string, ClassedTable>): string {
  return [table.version, twins.get(tableKey(table))?.stamp, table.class.kind, decidingColumns(table)].join(
    " ",
  );
}

export function byKey(sharding: Sharding | undefined): Map<string, ClassedTable> {
  return new Map(sharding?.tables.map((table) => [tableKey(table), table]));
}

/** The leaf tables that travel, each with the predicates that pick the shards' rows. */
export function movingTables(sharding: Sharding, { shards, shared, twins }: Travel): MovingTable[] {
  const { routing } = sharding.keyspace;
  const twinsByKey = byKey(twins);
  const followed = new Set(
    sharding.tables.flatMap((table) => (table.class.kind === "via" ? table.class.parent.oid : [])),
  );
  const leavesOf = new Map<number, MovingTable[]>();
  const leaves = travelling(sharding, shared).filter((table) => table.leaf);

  return leaves
    .toSorted((a, b) => a.depth - b.depth)
    .map((table) => {
      const twin = twinsByKey.get(tableKey(table));
      const whole = wholeTable({
        ...table,
        version: versionOf(table, twinsByKey),
        columns: table.columns.map((column) =>
          twin?.columns.some(({ name, alwaysIdentity }) => name === column.name && alwaysIdentity)
            ? { ...column, alwaysIdentity: true }
            : column,
        ),
        hasOtherUniques: table.hasOtherUniques || Boolean(twin?.hasOtherUniques),
        hasRules: table.hasRules || Boolean(twin?.hasRules),
      });
      if (!isSharded(table)) return whole;
      const moving = (condition: string) => `${condition} and ${isAmong(routing, shards, table, condition)}`;
      const belongs = (text: string) => textInShards(routing, shards, text);
      const result: MovingTable = {
        ...whole,
        onSource: { ...whole.onSource, moving },
        onTarget: shared ? { ...whole.onTarget, moving } : whole.onTarget,
        scope: {
          depth: table.depth,
          parents: (table.class.kind === "via" && leavesOf.get(table.class.parent.oid)) || [],
          hasChildren: followed.has(table.root),
          shared,
          admits: (row) => `${belongs(keyText(table, row))} is true`,
          guard: (alias) => (shared ? `${belongs(keyText(table, rowAt(alias)))} is not false` : "true"),
          follows: (row, parentKey) => matchesParentKey(table, row, parentKey),
        },
      };
      leavesOf.set(table.root, [...(leavesOf.get(table.root) ?? []), result]);
      return result;
    });
}

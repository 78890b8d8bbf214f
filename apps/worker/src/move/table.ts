import type { RowValues } from "@reshard/layouts";
import { type Column, ident, type Table, tableKey } from "@reshard/postgres";

/** A table that stores rows, with the names and types by which each node knows it. */
export interface MovingTable extends Table {
  id: string;
  /** For people. */
  label: string;
  /** The columns that are copied and streamed. The target computes the generated ones. */
  stored: Column[];
  /** Where the key's columns are in `stored`. Null without a key. */
  keyPlaces: number[] | null;
  /** Its rows can travel in binary. */
  binary: boolean;
  onSource: Placed;
  onTarget: Placed;
  /** Null if all its rows move. */
  scope: Scope | null;
  /** The application reads it on the target and locks its rows there, so a row that stays must be updated in place. */
  inUse: boolean;
  /** For one that is in use and has no fence on the target yet, the statements that give it one. */
  fenceSql?: string;
}

export interface Placed {
  /** The table's quoted name. */
  name: string;
  /** What a schema of the source is called on this node. */
  schemaOf(schema: string): string;
  /** Narrows a condition on the row `t` to the rows that move, for a scan. */
  moving(condition: string): string;
}

/** Which rows of a table move, when others stay. */
export interface Scope {
  /** How many foreign keys lie between it and a table that has the shard key. Parents are written first. */
  depth: number;
  /** The leaves of the table whose rows this one's follow. */
  parents: MovingTable[];
  /** Other tables' rows follow this one's. */
  hasFollowers: boolean;
  /** The target has other shards' rows in this table too. */
  shared: boolean;
  /** The condition that a streamed row moves. Its parent must have been written. */
  admits(row: RowValues): string;
  /** The condition that the target's row `alias` is the move's. So is one whose parent the move has just deleted. */
  guard(alias: string): string;
  /** The condition that `row` follows the row of the parent table that has the key `parentKey`. */
  follows(row: RowValues, parentKey: string[]): string;
}

const all = (condition: string) => condition;

/** A table all of whose rows move. `targetSchemaOf` gives the names that the schemas have on the target for now. */
export function wholeTable(table: Table, targetSchemaOf: Placed["schemaOf"] = all): MovingTable {
  const stored = table.columns.filter((column) => !column.generated);
  return {
    ...table,
    id: tableKey(table),
    label: `${table.schema}.${table.name}`,
    stored,
    keyPlaces: table.key?.map(({ name }) => stored.findIndex((column) => column.name === name)) ?? null,
    binary: stored.every((column) => column.portable),
    onSource: { name: ident(table.schema, table.name), schemaOf: all, moving: all },
    onTarget: {
      name: ident(targetSchemaOf(table.schema), table.name),
      schemaOf: targetSchemaOf,
      moving: all,
    },
    scope: null,
    inUse: false,
  };
}

export function depthOf(table: MovingTable): number {
  return table.scope?.depth ?? 0;
}

export function parentsFirst(tables: Iterable<MovingTable>): MovingTable[] {
  return [...tables].sort((a, b) => depthOf(a) - depthOf(b));
}

/** The tables of `tables` that are among `some`, or whose rows follow theirs. Followers come first. */
export function withFollowers(tables: MovingTable[], some: Iterable<MovingTable>): MovingTable[] {
  const found = new Set(some);
  for (const table of parentsFirst(tables)) {
    if (table.scope?.parents.some((parent) => found.has(parent))) found.add(table);
  }
  return parentsFirst(found).reverse();
}

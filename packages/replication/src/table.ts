import { type Column, ident, literal, type Table, tableKey } from "@reshard/postgres";

/** Gives the SQL for a column of the row in question. */
export type RowValues = (column: string) => string;

export function rowAt(alias: string): RowValues {
  return (column) => `${alias}.${ident(column)}`;
}

/** A table that stores rows, with the names and types by which each node knows it. */
export interface MovingTable extends Table {
  id: string;
  /** Its name in messages. */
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

/** A table as one of the two nodes has it. */
export interface Placed {
  /** The table's quoted name. */
  name: string;
  /** What a schema of the source is called on this node. */
  schemaOf(schema: string): string;
  /** Narrows a condition on the row `t` to the rows that move, for a scan. */
  moving(condition: string): string;
}

/** A table's filter: which of its rows move, when others stay. */
export interface Scope {
  /** How many foreign keys lie between it and a table that has the shard key. Parents are written first. */
  depth: number;
  /** The leaves of the parent table. A child row is in the shard of its parent row. */
  parents: MovingTable[];
  /** It is the parent of other tables. */
  hasChildren: boolean;
  /** The target has other shards' rows in this table too. */
  shared: boolean;
  /** The condition that a streamed row moves. Its parent must have been written. */
  admits(row: RowValues): string;
  /** The condition that the target's row `alias` is in the moving shards, or has a parent that was just deleted. */
  guard(alias: string): string;
  /** The condition that `row` is a child of the parent row that has the key `parentKey`. */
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

/** `some`, and all their descendants among `tables`. Child tables come first. */
export function withChildren(tables: MovingTable[], some: Iterable<MovingTable>): MovingTable[] {
  const found = new Set(some);
  for (const table of parentsFirst(tables)) {
    if (table.scope?.parents.some((parent) => found.has(parent))) found.add(table);
  }
  return parentsFirst(found).reverse();
}

const SMALL_BYTES = 64 * 1024;
const MOST_PER_BUNDLE = 50;
/** So that the connections share the work evenly, and a crash loses little of it. */
const LEAST_BUNDLES = 60;

/** Groups work on tables so small and so many that a transaction for each would cost more than the work. */
export function bundles<Item>(items: Item[], bytesOf: (item: Item) => number): Item[][] {
  const { big = [], small = [] } = Object.groupBy(items, (item) =>
    bytesOf(item) > SMALL_BYTES ? "big" : "small",
  );
  const size = Math.min(Math.floor(small.length / LEAST_BUNDLES), MOST_PER_BUNDLE);
  if (size < 2) return items.map((item) => [item]);
  return [...big.map((item) => [item]), ...Map.groupBy(small, (_, i) => Math.floor(i / size)).values()];
}

/**
 * Whether a table must stay out of bundles. One that serves the application on the target may be big there. And
 * holding its lock, or the lock that disables triggers, while waiting for another could deadlock with DDL.
 */
export function needsOwnTransaction({ inUse, scope, replicaHooks }: MovingTable): boolean {
  return inUse || Boolean(scope?.shared) || replicaHooks.length > 0;
}

/**
 * The statements to put around writes to the target's table. Triggers and rules that are enabled for
 * replicas would fire a second time, so they are off for just that part of the transaction.
 */
export function disableTriggers({ replicaHooks, onTarget }: MovingTable): { before: string; after: string } {
  // They are made after the rows are copied, so they may not exist yet.
  const alter = (action: (always: boolean) => string) =>
    replicaHooks
      .map(({ kind, name, always }) => {
        const statement = `alter table only ${onTarget.name} ${action(always)} ${kind} ${ident(name)}`;
        return `do ${literal(`begin ${statement}; exception when undefined_object then null; end`)};`;
      })
      .join("");
  return {
    before: alter(() => "disable"),
    after: alter((always) => `enable ${always ? "always" : "replica"}`),
  };
}

import type { RowsKeyspace } from "@reshard/node";
import { IS_USER_SCHEMA, type Queryable, readTables, rows, type Table } from "@reshard/postgres";
import type { Finding, KeyType, RowsLayout } from "@reshard/shardmap";
import { classify } from "./classes.ts";
import { type ForeignKey, readForeignKeys } from "./foreign-keys.ts";

export type TableClass =
  | { kind: "keyed"; columns: string[] }
  /** `columns` refer to the columns of the parent's key, in that key's order. */
  | { kind: "via"; columns: string[]; parent: ClassedTable }
  | { kind: "reference" }
  | { kind: "local" };

/** A partition has the class of its tree's root. */
export interface ClassedTable extends Table {
  class: TableClass;
  /** How many foreign keys lie between it and a keyed table. */
  depth: number;
}

/** A keyspace's layout, as it fits the tables of one node now. */
export interface Sharding {
  keyspace: RowsKeyspace;
  /** Every table in these must have a class. */
  schemas: string[];
  tables: ClassedTable[];
  foreignKeys: ForeignKey[];
  keyTypes: KeyType[];
  /** Names in the layout that no table has. After a migration that drops a table, that is no fault. */
  absent: string[];
  /** What keeps the layout from working. */
  findings: Finding[];
}

/** The two ways in which a layout may write a table's name: as it is, or quoted as in SQL. */
const SPELLINGS = "array[nspname || '.' || relname, format('%I.%I', nspname, relname)]";

export function tableNames({ tables, reference = [], local = [] }: RowsLayout): string[] {
  return [...Object.keys(tables), ...reference, ...local];
}

export async function readSharding(
  client: Queryable,
  keyspace: RowsKeyspace,
  options: { publication?: string } = {},
): Promise<Sharding> {
  const parents = Object.values(keyspace.layout.tables).flatMap((rule) =>
    typeof rule === "object" && "via" in rule ? [rule.via] : [],
  );
  const named = await rows<{ spelling: string; oid: number; schema: string }>(
    client,
    `select distinct spelling, c.oid, nspname as schema
     from pg_class c join pg_namespace n on n.oid = relnamespace, unnest(${SPELLINGS}) spelling
     where relkind in ('r', 'p') and ${IS_USER_SCHEMA}
       and spelling = any($1::text[])`,
    [[...tableNames(keyspace.layout), ...parents]],
  );
  const schemas = [...new Set(named.map(({ schema }) => schema))].sort();
  const tables = await readTables(client, schemas, options);
  const foreignKeys = await readForeignKeys(client, tables);
  const oids = new Map(named.map(({ spelling, oid }) => [spelling, oid]));
  const absent = tableNames(keyspace.layout).filter((name) => !oids.has(name));
  return { keyspace, schemas, foreignKeys, absent, ...classify(keyspace.layout, oids, tables, foreignKeys) };
}

export function isSharded(table: ClassedTable): boolean {
  return table.class.kind === "keyed" || table.class.kind === "via";
}

/** Whether other nodes get its rows, by a move or from the home. */
export function isTravelling(table: ClassedTable): boolean {
  return table.class.kind !== "local";
}

export function isRoot(table: Table): boolean {
  return table.root === table.oid;
}

export function labelOf(table: { schema: string; name: string }): string {
  return `${table.schema}.${table.name}`;
}

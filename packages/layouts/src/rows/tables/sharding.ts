import type { RowsKeyspace } from "@reshard/node";
import { IS_USER_SCHEMA, type Queryable, readTables, rows } from "@reshard/postgres";
import type { Finding, KeyType, RowsLayout } from "@reshard/shardmap";
import { type ClassedTable, classify, isReference, isRoot, isSharded } from "./classes.ts";
import { type ForeignKey, readForeignKeys } from "./foreign-keys.ts";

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

function tableNames({ tables, reference = [], local = [] }: RowsLayout): string[] {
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

export const referenceTables = ({ tables }: Sharding): ClassedTable[] => tables.filter(isReference);

/** The sharded tables without their partitions, which a statement on the table covers. */
export const shardedRoots = ({ tables }: Pick<Sharding, "tables">): ClassedTable[] =>
  tables.filter(isRoot).filter(isSharded);

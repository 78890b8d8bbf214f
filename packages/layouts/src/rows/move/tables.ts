import {
  FORGET_DROPPED_IDENTITIES,
  findWidened,
  type Membership,
  type RowsKeyspace,
  readMembership,
} from "@reshard/node";
import { ident, literal, needsFullIdentity, type Queryable, type Table, tableKey } from "@reshard/postgres";
import {
  changeTables,
  type MovingTable,
  type NodeLink,
  publish,
  rowAt,
  type Stream,
  wholeTable,
} from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import { type ClassedTable, decidingColumns, isSharded } from "../tables/classes.ts";
import { isAmong, keyText, matchesParentKey, textInShards } from "../tables/expressions.ts";
import { checkSharding, compareTables } from "../tables/fit.ts";
import { readSharding, type Sharding } from "../tables/sharding.ts";

/** Which rows a move copies, and into what. */
export interface Selection {
  shards: number[];
  /** The target has other rows in these tables. If it has none, the reference tables travel too. */
  shared: boolean;
  /** The target's own tables, if the move does not make them. */
  existing: Sharding | undefined;
}

export function travelling({ tables }: Sharding, shared: boolean): ClassedTable[] {
  return tables.filter((table) => isSharded(table) || (table.class.kind === "reference" && !shared));
}

/** A table is copied again when this changes: with DDL on either node, or with the table's class. */
export function versionOf(table: ClassedTable, existing: Map<string, ClassedTable>): string {
  return [table.version, existing.get(tableKey(table))?.stamp, table.class.kind, decidingColumns(table)].join(
    " ",
  );
}

export function byKey(sharding: Sharding | undefined): Map<string, ClassedTable> {
  return new Map(sharding?.tables.map((table) => [tableKey(table), table]));
}

/** The leaf tables that travel, each with the predicates that pick the shards' rows. */
export function movingTables(sharding: Sharding, { shards, shared, existing }: Selection): MovingTable[] {
  const { routing } = sharding.keyspace;
  const existingByKey = byKey(existing);
  const parents = new Set(
    sharding.tables.flatMap((table) => (table.class.kind === "via" ? table.class.parent.oid : [])),
  );
  const leavesOf = new Map<number, MovingTable[]>();
  const leaves = travelling(sharding, shared).filter((table) => table.leaf);

  return leaves
    .toSorted((a, b) => a.depth - b.depth)
    .map((table) => {
      const other = existingByKey.get(tableKey(table));
      const whole = wholeTable({
        ...table,
        version: versionOf(table, existingByKey),
        columns: table.columns.map((column) =>
          other?.columns.some(({ name, alwaysIdentity }) => name === column.name && alwaysIdentity)
            ? { ...column, alwaysIdentity: true }
            : column,
        ),
        hasOtherUniques: table.hasOtherUniques || Boolean(other?.hasOtherUniques),
        hasRules: table.hasRules || Boolean(other?.hasRules),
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
          hasChildren: parents.has(table.root),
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

export function readMember(node: NodeLink, keyspace: string): Promise<Membership | undefined> {
  return node.use((client) => readMembership(client, keyspace));
}

export function readTablesOn(node: NodeLink, keyspace: RowsKeyspace, publication = ""): Promise<Sharding> {
  return node.use((client) => readSharding(client, keyspace, { publication }));
}

/** Refuses unless every table on the node has a class that fits it. */
export async function readFitting(
  node: NodeLink,
  keyspace: RowsKeyspace,
  publication = "",
): Promise<Sharding> {
  const sharding = await readTablesOn(node, keyspace, publication);
  refuse(checkSharding(sharding));
  return sharding;
}

/** The target's own tables, which must be like the source's. */
export async function readExisting({ source, target }: Stream, sharding: Sharding): Promise<Sharding> {
  const existing = await readTablesOn(target, sharding.keyspace);
  const compare = (ours: Queryable, theirs: Queryable) =>
    compareTables({ client: ours, sharding }, { client: theirs, sharding: existing }, target.name);
  refuse(await source.use((ours) => target.use((theirs) => compare(ours, theirs))));
  return existing;
}

export function isPublished(table: Table): boolean {
  return table.published === table.leaf && !needsFullIdentity(table);
}

/**
 * Publishes the tables, with REPLICA IDENTITY FULL where they have no usable key. Several streams may publish a table,
 * so that is decided under its lock, and the last of them to end restores the identity.
 */
export function publishTables(node: NodeLink, publication: string, tables: Table[]): Promise<void> {
  return publish(node, publication, tables, ({ schema, name, leaf, keyIsIdentity }) =>
    leaf && !keyIsIdentity ? `select reshard.widen_identity(${literal(ident(schema, name))});` : "",
  );
}

export async function restoreIdentities(node: NodeLink): Promise<void> {
  for (const { oid, name } of await node.use(findWidened))
    await changeTables(
      node,
      `restore the replica identity of ${name}`,
      [oid],
      `select reshard.restore_identity(${oid})`,
    );
  await node.change(FORGET_DROPPED_IDENTITIES);
}

import {
  type Client,
  type Membership,
  type Ownership,
  type RowsKeyspace,
  readEveryNode,
  readMembership,
  readMemberships,
  readOwnership,
} from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { isFenced } from "../fence/triggers.ts";
import { type ClassedTable, isSharded, labelOf } from "../tables/classes.ts";
import { readSharding, type Sharding } from "../tables/sharding.ts";

/** One node's tables under a layout, and what the node has on record. */
export interface NodeTables {
  node: NodeAddress;
  sharding: Sharding;
  /** Of every keyspace. */
  ownership: Ownership[];
  memberships: Membership[];
  /** The node's own record of this keyspace. */
  member: Membership | undefined;
  /** The layout that the node was last fenced for, on the tables as they are now. */
  before: Sharding | undefined;
}

/** `published` is the keyspace as routers know it, which a node may be ahead of after a crash. */
export async function readNodeTables(
  nodes: NodeAddress[],
  keyspace: RowsKeyspace,
  { published, needed }: { published?: RowsKeyspace; needed?: Set<string | undefined> } = {},
): Promise<NodeTables[]> {
  const tables = async (client: Client) => {
    const member = await readMembership(client, keyspace.name);
    const sharding = await readSharding(client, keyspace);
    return { member, sharding, before: member && (await readSharding(client, published ?? member.keyspace)) };
  };
  const readings = await readEveryNode(
    nodes,
    { tables, ownership: readOwnership, memberships: readMemberships },
    needed,
  );
  return readings.map(({ tables, ...reading }) => ({ ...reading, ...tables }));
}

/** All that decides where a table's rows belong, as text to compare. */
function ruleOf({ class: own }: ClassedTable): string {
  return JSON.stringify([
    own.kind,
    "columns" in own && own.columns,
    "parent" in own && [labelOf(own.parent), ruleOf(own.parent)],
  ]);
}

/** Tables that are new or renamed have no earlier class, and those that changed have another. */
export function compareClasses({ sharding, before }: NodeTables): {
  added: ClassedTable[];
  changed: ClassedTable[];
} {
  const earlier = new Map(before?.tables.map((table) => [table.oid, ruleOf(table)]));
  return {
    added: sharding.tables.filter((table) => !earlier.has(table.oid)),
    changed: sharding.tables.filter(
      (table) => earlier.has(table.oid) && earlier.get(table.oid) !== ruleOf(table),
    ),
  };
}

/**
 * The tables that no fence of their present class has guarded, so that they may hold rows which it would have
 * refused.
 */
export function unguarded(each: NodeTables): ClassedTable[] {
  const { sharding, node } = each;
  const { added, changed } = compareClasses(each);
  const open = sharding.tables.filter((table) => !isFenced(sharding.keyspace, node.name, table));
  return [...new Set([...added, ...changed, ...open])];
}

/** The tables whose triggers or policy must change. */
export function toArm(each: NodeTables): ClassedTable[] {
  const { keyspace, tables } = each.sharding;
  const hides = (table: ClassedTable) => Boolean(keyspace.layout.policy) && isSharded(table);
  return [...new Set([...unguarded(each), ...tables.filter((table) => table.hasOwnPolicy !== hides(table))])];
}

/** Gives the nodes the layout with what registration has filled in. */
export function withKeyspace(nodes: NodeTables[], keyspace: RowsKeyspace): NodeTables[] {
  return nodes.map((each) => ({ ...each, sharding: { ...each.sharding, keyspace } }));
}

import {
  type ClassedTable,
  isFenced,
  isSharded,
  labelOf,
  readSharding,
  type Sharding,
} from "@reshard/layouts";
import {
  type Membership,
  type Ownership,
  onNode,
  type RowsKeyspace,
  readMemberships,
  readOwnership,
} from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";

/** One node, as a layout finds it. */
export interface Site {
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
export function surveySite(
  node: NodeAddress,
  keyspace: RowsKeyspace,
  published?: RowsKeyspace,
): Promise<Site> {
  return onNode(node, async (client) => {
    const memberships = await readMemberships(client);
    const member = memberships.find((other) => other.keyspace.name === keyspace.name);
    return {
      node,
      sharding: await readSharding(client, keyspace),
      ownership: await readOwnership(client),
      memberships,
      member,
      before: member && (await readSharding(client, published ?? member.keyspace)),
    };
  });
}

/** The site under the layout with what registration fills in. */
export function settled(site: Site, keyspace: RowsKeyspace): Site {
  return { ...site, sharding: { ...site.sharding, keyspace } };
}

/** All that decides where a table's rows belong. */
function ruleOf({ class: own }: ClassedTable): string {
  return JSON.stringify([
    own.kind,
    "columns" in own && own.columns,
    "parent" in own && [labelOf(own.parent), ruleOf(own.parent)],
  ]);
}

/** Tables that are new or renamed have no earlier class, and those that changed have another. */
export function compareClasses({ sharding, before }: Site): {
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

/** The tables that could have been written to against their class. */
export function unguarded(site: Site): ClassedTable[] {
  const { sharding, node } = site;
  const { added, changed } = compareClasses(site);
  const open = sharding.tables.filter((table) => !isFenced(sharding.keyspace, node.name, table));
  return [...new Set([...added, ...changed, ...open])];
}

export function toArm(site: Site): ClassedTable[] {
  const { keyspace, tables } = site.sharding;
  const hides = (table: ClassedTable) => Boolean(keyspace.layout.policy) && isSharded(table);
  return [...new Set([...unguarded(site), ...tables.filter((table) => table.hasOwnPolicy !== hides(table))])];
}

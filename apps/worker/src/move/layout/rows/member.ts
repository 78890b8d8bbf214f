import { checkSharding, readSharding, type Sharding } from "@reshard/layouts";
import { type Membership, type RowsKeyspace, readMembership } from "@reshard/node";
import type { NodeLink } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";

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

import type { Control } from "@reshard/control";
import { type Client, onNode, type RowsKeyspace, readMembership } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import type { Finding, ShardMap } from "@reshard/shardmap";

/** The keyspace as the node has it on record. */
export async function readRecord(client: Client, name: string): Promise<RowsKeyspace | undefined> {
  return (await readMembership(client, name))?.keyspace;
}

/**
 * Moves and new layouts fence reference tables by the map. By one that has missed a handover, as after a restore
 * of the control database, they would open the former home, whose older rows would then replace the newer.
 */
export async function checkHomeRecords(
  { keyspace, layout }: ShardMap,
  nodes: NodeAddress[],
): Promise<Finding[]> {
  if (layout.kind !== "rows" || !layout.reference?.length) return [];
  const checks = nodes.map(async (node) => {
    const home = (await onNode(node, (client) => readRecord(client, keyspace)))?.layout.home ?? layout.home;
    if ((home === node.name) === (layout.home === node.name)) return [];
    const message = `Node ${node.name} has ${home} on record as the home of ${keyspace}, and the map has ${layout.home}.`;
    return { code: "ownership-mismatch", object: node.name, message, hint: "Run reshard doctor." };
  });
  return (await Promise.all(checks)).flat();
}

/** The later record of the map's home, if the node wrongly takes itself for the home. Only then is another node asked. */
export async function findLaterHome(
  control: Control,
  { keyspace, layout }: ShardMap,
  node: string,
  own: RowsKeyspace,
): Promise<RowsKeyspace | undefined> {
  if (layout.kind !== "rows" || !layout.home || layout.home === node || own.layout.home !== node) return;
  const theirs = await onNode(await control.nodeAddress(layout.home), (client) =>
    readRecord(client, keyspace),
  );
  const isLater = (theirs?.homeEpoch ?? 0) > (own.homeEpoch ?? 0);
  return isLater && theirs?.layout.home !== node ? theirs : undefined;
}

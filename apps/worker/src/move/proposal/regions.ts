import type { Control, Keyspace, Node } from "@reshard/control";
import { ReshardError, regionOf } from "@reshard/shardmap";

type Site = Pick<Node, "name" | "region">;

export function refuseOutsideRegion(
  { name, routing }: Pick<Keyspace, "name" | "routing">,
  shards: number[],
  node: Site,
): void {
  for (const shard of shards) {
    const region = regionOf(routing, shard);
    if (region === undefined || region === node.region) continue;
    throw new ReshardError(
      "outside-region",
      `Shard ${shard} of ${name} must stay in region ${region}, and node ${node.name} would hold it in ${node.region === null ? "no region" : `region ${node.region}`}`,
      `Keep the shard on nodes whose region is ${region}.`,
    );
  }
}

/** Refuses a region that a shard on the node is not allowed in. Both ends of an unfinished move have its rows. */
export async function refuseRegionChange(control: Control, node: Site): Promise<void> {
  const moves = (await control.moves.unfinished()).filter(({ from, to }) => [from, to].includes(node.name));
  for (const keyspace of await control.keyspaces.list()) {
    const { shards } = await control.keyspaces.map(keyspace.name);
    const held = [
      ...shards.filter((shard) => shard.node === node.name),
      ...moves.flatMap((move) => (move.keyspace === keyspace.name ? move.shards : [])),
    ];
    refuseOutsideRegion(
      keyspace,
      held.map(({ id }) => id),
      node,
    );
  }
}

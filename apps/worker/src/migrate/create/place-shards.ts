import type { Node } from "@reshard/control";
import { ReshardError, type Routing, regionOf, shardCount } from "@reshard/shardmap";

/** The node of each shard: in turn, among the nodes of the shard's region if it has one. */
export function placeInTurn(routing: Routing, nodes: Pick<Node, "name" | "region">[]): string[] {
  const turns = new Map<string | undefined, number>();
  const byRegion = Map.groupBy(nodes, ({ region }) => region);
  return Array.from({ length: shardCount(routing) }, (_, shard) => {
    const region = regionOf(routing, shard);
    const candidates = region === undefined ? nodes : (byRegion.get(region) ?? []);
    const turn = turns.get(region) ?? 0;
    turns.set(region, turn + 1);
    const node = candidates[turn % candidates.length];
    if (node) return node.name;
    throw new ReshardError(
      "no-nodes",
      `There is no node for shard ${shard}${region === undefined ? "" : `, which must be in region ${region}`}`,
      "Add one with `reshard node add`.",
    );
  });
}

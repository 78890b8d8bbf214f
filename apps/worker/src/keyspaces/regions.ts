import type { Node, Placement } from "@reshard/control";
import { type Finding, type Routing, regionOf } from "@reshard/shardmap";

/** Whether the routing lets a shard be on a node. */
export type Eligible = (shard: number, node: string) => boolean;

export function eligibility(routing: Routing, nodes: Node[]): Eligible {
  const regions = new Map(nodes.map(({ name, region }) => [name, region]));
  return (shard, node) => [undefined, regions.get(node)].includes(regionOf(routing, shard));
}

/** Those that may hold the shard. If none may, all of them, for `checkRegions` to refuse. */
export function preferring<T>(candidates: T[], allowed: (candidate: T) => boolean): T[] {
  return candidates.some(allowed) ? candidates.filter(allowed) : candidates;
}

export function checkRegions(routing: Routing, placements: Placement[], eligible: Eligible): Finding[] {
  return placements
    .filter(({ id, node }) => !eligible(id, node))
    .map(({ id, node }) => ({
      code: "outside-region",
      object: `shard ${id}`,
      message: `Shard ${id} must stay in region ${regionOf(routing, id)}, and node ${node} is not in it.`,
      hint: "Give the node its region with `reshard node set`, or place the shard on a node of that region.",
    }));
}

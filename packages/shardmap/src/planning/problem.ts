export const MEASURES = ["count", "bytes", "load"] as const;
export type Measure = (typeof MEASURES)[number];

export interface PlanningShard {
  id: number;
  node: string;
  bytes: number;
  load: number;
  /** It may only be on a node of this region. */
  region?: string | undefined;
  /** `stay`: it is not moved to even things out. `leave`: it must go to another node. */
  must?: "stay" | "leave" | undefined;
}

export interface PlanningNode {
  name: string;
  /** Its share of the shards, relative to the other nodes. With 0 it is emptied. */
  weight: number;
  region?: string | null | undefined;
  /** It takes nothing, and gives only the shards that must leave. */
  closed?: boolean | undefined;
  /** The most that its shards may come to. */
  limit?: { bytes?: number | undefined; load?: number | undefined } | undefined;
}

export interface Problem {
  nodes: PlanningNode[];
  shards: PlanningShard[];
  by: Measure;
  /** Nodes that differ by less than this share, for their weights, count as even. */
  tolerance: number;
  /** Move only the shards that are marked to leave. */
  onlyLeaving?: boolean;
}

export interface ShardMove {
  shards: number[];
  from: string;
  to: string;
}

export interface Solution {
  moves: ShardMove[];
  /** Shards that must leave their node, and that no other can take. */
  stranded: number[];
  /** Nodes that stay over their limit. */
  overfull: string[];
  /** Nodes that give shards away because they must, and not only to even things out. */
  pressed: string[];
}

export const amountOf = (shard: Pick<PlanningShard, "bytes" | "load">, by: Measure): number =>
  by === "count" ? 1 : shard[by];

/** One move for each pair of nodes, in an order that does not depend on that of `shards`. */
export function groupMoves(shards: { id: number; from: string; to: string }[]): ShardMove[] {
  const moves = new Map<string, ShardMove>();
  for (const { id, from, to } of shards.toSorted((a, b) => a.id - b.id)) {
    if (from === to) continue;
    const pair = JSON.stringify([from, to]);
    const move = moves.get(pair) ?? { shards: [], from, to };
    move.shards.push(id);
    moves.set(pair, move);
  }
  return [...moves.values()];
}

/** How many times its fair share the fullest part has. 1 is even. */
export function skewOf(parts: { amount: number; weight: number }[]): number {
  const weighted = parts.filter(({ weight }) => weight > 0);
  const total = weighted.reduce((sum, { amount }) => sum + amount, 0);
  const weights = weighted.reduce((sum, { weight }) => sum + weight, 0);
  const fullest = weighted.reduce((most, { amount, weight }) => Math.max(most, amount / weight), 0);
  return total > 0 ? (fullest * weights) / total : 1;
}

/** Map.groupBy, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

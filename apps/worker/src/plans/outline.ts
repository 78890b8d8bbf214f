import type { Blueprint, PlannedMove } from "@reshard/contract";
import {
  amountOf,
  type Finding,
  finding,
  type Measure,
  type Problem,
  ReshardError,
  type ShardMove,
  skewOf,
  solve,
} from "@reshard/shardmap";
import { rounded, sum, whole } from "@reshard/units";
import type { Situation, WeighedShard } from "./situation.ts";

/** What a goal comes to, before it is checked and estimated. */
export interface Outline extends Partial<Pick<Blueprint, "change" | "reserve" | "home">> {
  /** Numbered as they will be while the moves run. */
  shards: WeighedShard[];
  moves: (ShardMove & { checkedAs?: number[] })[];
  warnings: Finding[];
  /** The nodes that take part, if not all do. */
  among?: string[] | undefined;
  /** Why the moves are called for, if for more than evenness. */
  need?: string | undefined;
}

/** Solves, and refuses if a shard that must leave has nowhere to go. */
export function place(problem: Problem): Pick<Outline, "moves" | "warnings" | "need"> {
  const { moves, stranded, overfull, pressed } = solve({
    ...problem,
    tolerance: problem.by === "count" ? 0 : problem.tolerance,
  });
  const shard = problem.shards.find(({ id }) => id === stranded[0]);
  if (shard) {
    const others = stranded.length > 1 ? `, or ${stranded.length - 1} more` : "";
    const where = shard.region === undefined ? "" : ` in region ${shard.region}`;
    throw new ReshardError(
      "no-room",
      `No node${where} can take shard ${shard.id} from ${shard.node}${others}`,
      "It needs a node with a weight above 0 and room within its headroom that is neither dedicated nor drained. Add one, or lower the headroom.",
    );
  }
  const warnings = overfull.map((node) =>
    finding("over-headroom", node, `Node ${node} has less than its headroom even after this plan.`),
  );
  return {
    moves,
    warnings,
    need: pressed[0] && `node ${pressed[0]} must shed shards for its headroom, weight or region`,
  };
}

export function estimateOf(shards: WeighedShard[], seconds: number): PlannedMove["estimate"] {
  return {
    rows: whole(sum(shards, ({ rows }) => rows)),
    bytes: whole(sum(shards, ({ bytes }) => bytes)),
    seconds,
  };
}

/** What each node holds before and after. The skew leaves out the nodes that are reserved or take no part. */
export function forecast(
  { fleet, reservations, shards: now }: Situation,
  { shards, moves, reserve, among }: Outline,
  by: Measure,
): Pick<Blueprint, "nodes" | "skew"> {
  const targets = new Map(moves.flatMap((move) => move.shards.map((id) => [id, move.to])));
  const before = Map.groupBy(now, ({ node }) => node);
  const after = Map.groupBy(shards, ({ id, node }) => targets.get(id) ?? node);
  const holding = (own: WeighedShard[] = []) => ({
    shards: own.filter(({ absorbed }) => !absorbed).length,
    bytes: estimateOf(own, 0).bytes,
    load: rounded(sum(own, ({ load }) => load)),
  });
  const skew = (placed: typeof before, reserved: (string | undefined)[]) =>
    rounded(
      skewOf(
        fleet
          .filter(({ name }) => !reserved.includes(name) && among?.includes(name) !== false)
          .map(({ name, weight }) => ({
            weight,
            amount: sum(placed.get(name) ?? [], (shard) => amountOf(shard, by)),
          })),
      ),
    );
  const reserved = reservations.map(({ node }) => node);
  return {
    nodes: fleet.map(({ name, weight }) => ({
      name,
      weight,
      before: holding(before.get(name)),
      after: holding(after.get(name)),
    })),
    skew: { before: skew(before, reserved), after: skew(after, [...reserved, reserve?.node]) },
  };
}

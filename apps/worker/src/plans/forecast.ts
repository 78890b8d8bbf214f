import type { Blueprint, PlannedMove } from "@reshard/contract";
import { amountOf, type Measure, skewOf } from "@reshard/shardmap";
import { rounded, sum, whole } from "@reshard/units";
import type { Outline } from "./outline.ts";
import type { Situation, WeighedShard } from "./situation.ts";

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

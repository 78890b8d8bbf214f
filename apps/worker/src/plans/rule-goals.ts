import type { Control } from "@reshard/control";
import {
  applyChange,
  baseCount,
  type Finding,
  finding,
  groupMoves,
  ReshardError,
  type RuleChange,
  siblingsOf,
} from "@reshard/shardmap";
import { resolveChange } from "../keyspaces/routing.ts";
import { shardIn } from "./goals.ts";
import type { Outline } from "./outline.ts";
import type { Situation, WeighedShard } from "./situation.ts";

export function changeOf(when: "before" | "after", summary: string, rule: RuleChange): Outline["change"] {
  return { when, summary, rule };
}

export function awaitsMoves({ hasMoves, map }: Situation): Finding[] {
  const message = `The rule cannot change while ${map.keyspace} has unfinished moves, so the plan will wait for them.`;
  return hasMoves ? [finding("waits-for-moves", map.keyspace, message)] : [];
}

const scaled = (shard: WeighedShard, factor: number): WeighedShard => ({
  ...shard,
  bytes: shard.bytes * factor,
  rows: shard.rows * factor,
  load: shard.load * factor,
});

/** Splits one range, whose upper part may then move, or doubles the number of shards where they are. */
export async function split(
  control: Control,
  situation: Situation,
  { shard, at, to }: { shard?: number | undefined; at?: string | undefined; to?: string | undefined },
): Promise<Outline> {
  const { map } = situation;
  const warnings = awaitsMoves(situation);
  if (shard === undefined) return { ...(await double(control, situation)), warnings };
  const half = scaled(shardIn(situation, shard), 0.5);
  const rule = await resolveChange(control, map.keyspace, { kind: "split", shard, at });
  const upper = baseCount(map.routing);
  const shards = situation.shards.with(shard, half).toSpliced(upper, 0, half);
  if (to === half.node)
    throw new ReshardError("already-owner", `Node ${to} already owns shard ${shard}`, 'Leave "to" out.');
  const where = rule.kind === "split" ? ` at ${JSON.stringify(rule.at)}` : "";
  return {
    shards: shards.map((part, id) => ({ ...part, id })),
    moves: to ? [{ shards: [upper], checkedAs: [shard], from: half.node, to }] : [],
    change: changeOf("before", `split shard ${shard}${where}, making shard ${upper}`, rule),
    warnings,
  };
}

async function double(control: Control, { map, shards: now }: Situation): Promise<Omit<Outline, "warnings">> {
  const rule = await resolveChange(control, map.keyspace, { kind: "double" });
  const next = applyChange(map, rule).shards;
  // Nothing moves, so only each node's sum matters.
  const rest = Map.groupBy(now, ({ node }) => node);
  const shards = next.map(({ id, node }) => ({
    node,
    bytes: 0,
    rows: 0,
    load: 0,
    ...rest.get(node)?.pop(),
    id,
  }));
  return {
    shards,
    moves: [],
    change: changeOf("before", `double ${now.length} shards to ${next.length}`, rule),
  };
}

/** Brings together the shards that are to become one, and then merges them. With none named, halves their number. */
export function merge(
  situation: Situation,
  { shards: pair, to }: { shards?: [number, number] | undefined; to?: string | undefined },
): Outline {
  const { map, fleet, reservations } = situation;
  const rule: RuleChange = pair ? { kind: "merge", shards: pair } : { kind: "halve" };
  const groups = siblingsOf(map, rule).map((ids) => ids.map((id) => shardIn(situation, id)));
  const weights = new Map(fleet.map(({ name, weight }) => [name, weight]));
  const counts = new Map<string, number>();
  const crowding = ({ node }: WeighedShard) =>
    reservations.some((reserved) => reserved.node === node)
      ? Number.MAX_VALUE
      : (pair ? 1 : (counts.get(node) ?? 0) + 1) / (pair ? 1 : weights.get(node) || Number.EPSILON);
  const gathered = (group: WeighedShard[]) => Number(group.every(({ node }) => node === group[0]?.node));
  const steps = groups
    .sort((a, b) => gathered(b) - gathered(a))
    .flatMap((group) => {
      const [keeper] = group.toSorted((a, b) => crowding(a) - crowding(b) || b.bytes - a.bytes);
      const target = to ?? (keeper?.node as string);
      counts.set(target, (counts.get(target) ?? 0) + 1);
      return group.map(({ id, node }) => ({ id, from: node, to: target }));
    });
  const absorbed = new Set(groups.flatMap((group) => group.slice(1).map(({ id }) => id)));
  const summary = pair
    ? `merge shards ${pair.join(" and ")}`
    : `halve ${map.shards.length} shards to ${map.shards.length - absorbed.size}`;
  return {
    shards: situation.shards.map((shard) => ({ ...shard, absorbed: absorbed.has(shard.id) })),
    moves: groupMoves(steps),
    change: changeOf("after", summary, rule),
    warnings: awaitsMoves(situation),
  };
}

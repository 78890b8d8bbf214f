import type { RoutingAnswer } from "@reshard/contract";
import { describeRouting, pinnedKeys, type Routing, regionOf, type ShardMap } from "@reshard/shardmap";
import { count, ranges } from "@reshard/units";
import type { Sample, Spread } from "../files/key-sample.ts";
import { percent, table, tableIfAny } from "../print.ts";

function spreadLines({ nodes, shards, unrouted }: Spread, total: number): string[] {
  const sorted = shards.toSorted((a, b) => b.keys - a.keys);
  const [fullest, emptiest] = [sorted[0], sorted.at(-1)];
  const mean = (total - unrouted.keys) / shards.length;
  const examples = unrouted.examples.map((key) => JSON.stringify(key)).join(", ");
  return [
    ...table([
      ["NODE", "SHARDS", "KEYS", "SHARE"],
      ...nodes.map(({ node, shards, keys }) => [node, shards, count(keys), percent(keys, total)]),
    ]),
    `keys in a shard: ${emptiest?.keys} at least, ${mean.toFixed(1)} on average, ${fullest?.keys} at most (shard ${fullest?.shard})`,
    ...(unrouted.keys > 0 ? [`keys with no shard: ${count(unrouted.keys)}, such as ${examples}`] : []),
  ];
}

export function describeSample({ keys, spread, other }: Sample): string[] {
  const lines = [`${count(keys)} keys`, ...spreadLines(spread, keys)];
  if (!other) return lines;
  const { changeShard, changeNode, moves } = other;
  return [
    ...lines,
    "",
    "Under the other map:",
    ...spreadLines(other.spread, keys),
    "",
    `${count(changeNode)} keys (${percent(changeNode, keys)}) would change their node, and ${count(changeShard)} their shard`,
    ...tableIfAny(
      ["FROM", "TO", "KEYS"],
      moves.map(({ from, to, keys }) => [from, to, count(keys)]),
    ),
  ];
}

/** Which keys one of the rule's own shards has, where the rule says more than a hash does. */
function keysOf(routing: Routing, shard: number): string | undefined {
  if (routing.kind === "range") {
    const { from, to } = routing.ranges[shard] ?? {};
    return `from ${from ?? "the lowest"} ${to == null ? "on" : `to before ${to}`}`;
  }
  if (routing.kind === "ring")
    return `member ${routing.members[shard]?.name}, weight ${routing.members[shard]?.weight ?? 1}`;
  if (routing.kind === "geo") return `region ${regionOf(routing, shard)}`;
  if (routing.kind !== "directory") return undefined;
  const keys = [routing.keys[shard] ?? []].flat();
  const more = keys.length > 5 ? [`${count(keys.length - 5)} more`] : [];
  return (
    [...keys.slice(0, 5), ...more, ...(routing.default === shard ? ["all unlisted keys"] : [])].join(", ") ||
    "none"
  );
}

export function describeRule({ keyspace, generation = 1, routing, shards }: ShardMap): string[] {
  const pins = new Map(pinnedKeys(routing).map(({ key, shard }) => [shard, `pinned: ${key}`]));
  const groups = Map.groupBy(shards, ({ id, node }) =>
    JSON.stringify([node, pins.get(id) ?? keysOf(routing, id)]),
  );
  const salts = routing.kind === "external" ? [] : (routing.salts ?? []);
  return [
    `${keyspace}: ${shards.length} shards by ${describeRouting(routing)}, generation ${generation}`,
    ...table([
      ["SHARDS", "NODE", "KEYS"],
      ...[...groups].map(([cells, own]) => [ranges(own.map(({ id }) => id)), ...JSON.parse(cells)]),
    ]),
    ...salts.map(({ key, count }) => `salted: ${key}, over ${count} sub-keys`),
  ];
}

export function describeChange({ apart, map }: RoutingAnswer): string[] {
  if (map) return describeRule(map);
  return [
    "First bring each of these groups of shards to one node:",
    ...apart.map((group) => `  ${group.join(", ")}`),
  ];
}

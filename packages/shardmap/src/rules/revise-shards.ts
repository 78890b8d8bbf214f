import { baseCount, countAtMost, regionBlocks, ringPoints } from "./lookup.ts";
import { boundPosition } from "./ranges.ts";
import { cannot, entryOf, type Revision, ruleOfKind, unchanged } from "./revision.ts";
import type { KeyedRouting, Rule } from "./schema.ts";

// These revise the rule's own shards, and leave those of pinned keys to the caller.

/** Splits a range. Its upper part becomes a new last shard. */
export function split(routing: KeyedRouting, shard: number, at: string): Revision {
  const rule = ruleOfKind(routing, "split", "range");
  const range = entryOf(rule.ranges, shard);
  const ranges = [...rule.ranges.with(shard, { ...range, to: at }), { ...range, from: at }];
  return { routing: { ...rule, ranges }, sources: [...unchanged(rule.ranges.length), [shard]] };
}

/** Merges two shards into the one with the lower number. The last shard is renumbered to fill the gap. */
export function merge(routing: KeyedRouting, low: number, high: number): Revision {
  const rule = ruleOfKind(routing, "merge", "range", "directory");
  const last = baseCount(rule) - 1;
  const fold = <T>(list: T[], merged: T) =>
    list.with(low, merged).with(high, entryOf(list, last)).slice(0, -1);
  const sources = fold(unchanged(last + 1), [low, high]);
  if (rule.kind === "directory") {
    const keys = fold(rule.keys, [entryOf(rule.keys, low), entryOf(rule.keys, high)].flat());
    const fallback = sources.findIndex((from) => from.some((shard) => shard === rule.default));
    return { routing: { ...rule, keys, ...(fallback >= 0 && { default: fallback }) }, sources };
  }
  const [a, b] = [entryOf(rule.ranges, low), entryOf(rule.ranges, high)];
  const meets = ({ to }: typeof a, { from }: typeof a) =>
    to != null && from != null && boundPosition(rule.type, to) === boundPosition(rule.type, from);
  if (!meets(a, b) && !meets(b, a)) {
    throw cannot(`The ranges of shards ${low} and ${high} do not meet`, "Merge a range with its neighbour.");
  }
  const [below, above] = meets(a, b) ? [a, b] : [b, a];
  return {
    routing: { ...rule, ranges: fold(rule.ranges, { from: below.from ?? null, to: above.to ?? null }) },
    sources,
  };
}

/** A hash that is i modulo 2n is i modulo n too, so a shard's keys come from one shard, or from two. */
export function scale(routing: KeyedRouting, verb: "double" | "halve"): Revision {
  const rule = ruleOfKind(routing, verb, "hash", "geo");
  const factor = verb === "double" ? 2 : 0.5;
  const blocks = rule.kind === "geo" ? regionBlocks(rule) : [{ first: 0, shards: rule.shards }];
  const sources = blocks.flatMap(({ first, shards }) => {
    const count = shards * factor;
    if (!Number.isInteger(count))
      throw cannot(`${shards} shards cannot be halved`, "Only an even number can.");
    return Array.from({ length: count }, (_, i) =>
      verb === "double" ? [first + (i % shards)] : [first + i, first + i + count],
    );
  });
  if (rule.kind === "hash") return { routing: { ...rule, shards: rule.shards * factor }, sources };
  const regions = rule.regions.map((region) => ({ ...region, shards: region.shards * factor }));
  return { routing: { ...rule, regions }, sources };
}

/** Each new virtual node takes its keys from the shard that had the hashes just below it. */
export function addMember(routing: KeyedRouting, member: Rule<"ring">["members"][number]): Revision {
  const rule = ruleOfKind(routing, "add-member", "ring");
  const { points, owners } = ringPoints(rule);
  const donors = ringPoints({ ...rule, members: [member] }).points.map(
    (point) => owners[countAtMost(points, point - 1)] as number,
  );
  return {
    routing: { ...rule, members: [...rule.members, member] },
    sources: [...unchanged(rule.members.length), [...new Set(donors)].sort((a, b) => a - b)],
  };
}

import { ReshardError } from "../error.ts";
import { textHasher } from "../hashes.ts";
import { firstPart, type KeyType } from "../key.ts";
import { keyPosition, type Position, sortedRanges } from "./ranges.ts";
import type { KeyedRouting, Routing, Rule } from "./schema.ts";

export const NO_SHARD = -1;

/** From a key's canonical text to its shard, or NO_SHARD. */
type Lookup = (text: string) => number;

const prepared = new WeakMap<Routing, Lookup>();
const IMPLIED = { integer: ["integer"], time: ["time"], text: undefined } as const;

/** The `schemas` layout records no key types, and a range implies one. */
export function typesOf(routing: Routing, types?: readonly KeyType[]): readonly KeyType[] | undefined {
  return types ?? (routing.kind === "range" ? IMPLIED[routing.type] : undefined);
}

/** The number of shards without those of pinned keys. */
export function baseCount(routing: Routing): number {
  switch (routing.kind) {
    case "ring":
      return routing.members.length;
    case "range":
      return routing.ranges.length;
    case "directory":
      return routing.keys.length;
    case "geo":
      return routing.regions.reduce((sum, { shards }) => sum + shards, 0);
    default:
      return routing.shards;
  }
}

export function keyed(routing: Routing): KeyedRouting {
  if (routing.kind !== "external") return routing;
  throw new ReshardError(
    "external-routing",
    "The keyspace's routing is external, so reshard cannot tell a key's shard",
  );
}

export function lookupOf(routing: Routing): Lookup {
  let lookup = prepared.get(routing);
  if (!lookup) {
    lookup = withPins(keyed(routing));
    prepared.set(routing, lookup);
  }
  return lookup;
}

function withPins(routing: KeyedRouting): Lookup {
  const base = baseLookup(routing);
  if (!routing.pins?.length) return base;
  const first = baseCount(routing);
  const pins = new Map(routing.pins.map((key, place) => [key, first + place]));
  return (text) => pins.get(text) ?? base(text);
}

export function directoryEntries({ keys }: Rule<"directory">): [key: string, shard: number][] {
  return keys.flatMap((own, shard) => [own].flat().map((key): [string, number] => [key, shard]));
}

/** The rule as if no key were pinned. */
export function baseLookup(routing: KeyedRouting): Lookup {
  switch (routing.kind) {
    case "hash": {
      const hash = textHasher(routing.hash);
      return (text) => hash(text) % routing.shards;
    }
    case "ring": {
      const [hash, { points, owners }] = [textHasher(routing.hash), ringPoints(routing)];
      return (text) => owners[countAtMost(points, hash(text))] as number;
    }
    case "range": {
      const sorted = sortedRanges(routing);
      const starts = sorted.flatMap(({ start }) => start ?? []);
      return (text) => sorted[countAtMost(starts, keyPosition(routing.type, text))]?.shard ?? NO_SHARD;
    }
    case "directory": {
      const listed = new Map(directoryEntries(routing));
      return (text) => listed.get(text) ?? routing.default ?? NO_SHARD;
    }
    case "geo": {
      const hash = textHasher(routing.hash);
      const blocks = new Map(
        regionBlocks(routing).flatMap((block) => block.prefixes.map((prefix) => [prefix, block] as const)),
      );
      return (text) => {
        const block = blocks.get(firstPart(text));
        return block ? block.first + (hash(text) % block.shards) : NO_SHARD;
      };
    }
  }
}

/** What PostgreSQL's width_bucket gives for an array. */
export function countAtMost(sorted: Position[], value: Position): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as Position) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Each region with its prefixes, and the number of its first shard. */
export function regionBlocks({ regions }: Rule<"geo">) {
  let next = 0;
  return regions.map(({ name, shards, prefixes = [name] }) => {
    next += shards;
    return { name, shards, prefixes, first: next - shards };
  });
}

/** A pinned key stays in its own region. */
export function regionAt({ regions, pins }: Rule<"geo">, shard: number): string | undefined {
  let rest = shard;
  for (const { name, shards } of regions) {
    if (rest < shards) return name;
    rest -= shards;
  }
  const prefix = firstPart(pins?.[rest] ?? "");
  return regions.find(({ name, prefixes = [name] }) => prefixes.includes(prefix))?.name;
}

export const pointCount = ({ vnodes }: Rule<"ring">, weight = 1) => Math.max(1, Math.round(vnodes * weight));

/** The virtual nodes in rising order. `owners` ends with its first shard again, for the hashes past the last point. */
export function ringPoints(ring: Rule<"ring">): { points: number[]; owners: number[] } {
  const hash = textHasher(ring.hash);
  const all = ring.members
    .flatMap(({ name, weight }, shard) =>
      Array.from({ length: pointCount(ring, weight) }, (_, i) => ({ point: hash(`${name}#${i}`), shard })),
    )
    .sort((a, b) => a.point - b.point || a.shard - b.shard);
  return {
    points: all.map(({ point }) => point),
    owners: [...all, ...all.slice(0, 1)].map(({ shard }) => shard),
  };
}

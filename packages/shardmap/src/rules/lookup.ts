import { ReshardError } from "../error.ts";
import { textHasher } from "../hashes.ts";
import type { KeyType } from "../key.ts";
import { firstPart, regionBlocks } from "./geo.ts";
import { keyPosition, type Position, sortedRanges } from "./ranges.ts";
import { ringPoints } from "./ring.ts";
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
    "Compute the shard with your own function, and address it by its number.",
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

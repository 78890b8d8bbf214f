import { ReshardError } from "./error.ts";
import { canonicalText, type KeyType, type ShardKey } from "./key.ts";
import { baseCount, lookupOf, NO_SHARD, regionAt, typesOf } from "./rules/lookup.ts";
import type { Routing } from "./rules/schema.ts";

/** What stands between a salted key and the number of its sub-key. */
const SALT_SEPARATOR = "#";

/** The shard of a key. A rule is prepared when it is first used, so it must not be changed in place. */
export function shardOf(routing: Routing, key: ShardKey, types?: readonly KeyType[]): number {
  const text = canonicalText(key, typesOf(routing, types));
  const shard = lookupOf(routing)(text);
  if (shard !== NO_SHARD) return shard;
  const quoted = JSON.stringify(text.slice(0, 100));
  throw routing.kind === "geo"
    ? new ReshardError("unknown-key", `The key ${quoted} is in no region`, "Start it with a region's prefix.")
    : new ReshardError("unknown-key", `The key ${quoted} is not in the directory`);
}

export function shardCount(routing: Routing): number {
  return baseCount(routing) + pinsOf(routing).length;
}

const pinsOf = (routing: Routing) => (routing.kind !== "external" && routing.pins) || [];

/** The keys, in canonical text, that have a shard of their own. */
export function pinnedKeys(routing: Routing): { key: string; shard: number }[] {
  const first = baseCount(routing);
  return pinsOf(routing).map((key, place) => ({ key, shard: first + place }));
}

/** The region that a shard's node must be in, if the rule names one. */
export function regionOf(routing: Routing, shard: number): string | undefined {
  return routing.kind === "geo" ? regionAt(routing, shard) : undefined;
}

/** Every key under which rows of `key` may be stored: itself first, then its sub-keys if it is salted. */
export function saltedKeys(routing: Routing, key: ShardKey, types?: readonly KeyType[]): ShardKey[] {
  if (routing.kind === "external" || !routing.salts?.length) return [key];
  const text = canonicalText(key, typesOf(routing, types));
  const salt = routing.salts.find((salted) => salted.key === text);
  if (!salt) return [key];
  if (!Array.isArray(key)) return [key, ...subKeys(salt)];
  return [key, ...subKeys({ ...salt, key: String(key.at(-1) ?? "") }).map((last) => key.with(-1, last))];
}

export function subKeys({ key, count }: { key: string; count: number }): string[] {
  return Array.from({ length: count }, (_, salt) => `${key}${SALT_SEPARATOR}${salt}`);
}

/** The rule in a few words. */
export function describeRouting(routing: Routing): string {
  const pins = pinsOf(routing).length;
  const detail = "hash" in routing ? ` (${routing.hash})` : "type" in routing ? ` (${routing.type})` : "";
  return `${routing.kind}${detail}${pins ? `, ${pins} pinned` : ""}`;
}

import { z } from "zod";
import { hashes } from "./hashes.ts";
import { canonicalText, type KeyType, type ShardKey } from "./key.ts";

export const MAX_SHARDS = 16_384;

export const routingSchema = z.strictObject({
  kind: z.literal("hash"),
  hash: z.enum(["hashtext", "murmur3", "fnv1a"]).default("hashtext"),
  shards: z.int().min(1).max(MAX_SHARDS),
});
export type Routing = z.infer<typeof routingSchema>;

/** The shard of a key: the hash of its canonical text in UTF-8, modulo the shard count. */
export function shardOf(routing: Routing, key: ShardKey, types?: readonly KeyType[]): number {
  return hashes[routing.hash](Buffer.from(canonicalText(key, types), "utf8")) % routing.shards;
}

export function shardCount(routing: Routing): number {
  return routing.shards;
}

/** The region that a shard's node must be in, if the rule names one. */
export function regionOf(_routing: Routing, _shard: number): string | undefined {
  return undefined;
}

/** Every key under which rows of `key` may be stored: itself first, then its sub-keys if it is salted. */
export function saltedKeys(_routing: Routing, key: ShardKey, _types?: readonly KeyType[]): ShardKey[] {
  return [key];
}

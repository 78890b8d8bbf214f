import murmurhash from "murmurhash";
import { z } from "zod";
import { ReshardError } from "./error.ts";

export const MAX_SHARDS = 16_384;

export const routingSchema = z.strictObject({
  kind: z.literal("hash"),
  hash: z.enum(["murmur3", "fnv1a"]),
  shards: z.int().min(1).max(MAX_SHARDS),
});
export type Routing = z.infer<typeof routingSchema>;

export type ShardKey = string | number | bigint;

const hashes: Record<Routing["hash"], (bytes: Uint8Array) => number> = {
  murmur3: (bytes) => murmurhash.v3(bytes, 0),
  fnv1a(bytes) {
    let hash = 0x811c9dc5;
    for (const byte of bytes) hash = Math.imul(hash ^ byte, 0x01000193);
    return hash >>> 0;
  },
};

/** The shard of a key: the hash of its canonical text in UTF-8, modulo the shard count. */
export function shardOf(routing: Routing, key: ShardKey): number {
  return hashes[routing.hash](Buffer.from(canonicalText(key), "utf8")) % routing.shards;
}

function canonicalText(key: unknown): string {
  if (typeof key === "string" || typeof key === "bigint" || Number.isSafeInteger(key)) return String(key);
  const found = typeof key === "number" || key == null ? String(key) : `a value of type ${typeof key}`;
  throw new ReshardError(
    "invalid-key",
    `A shard key must be a string, a bigint or a safe integer, not ${found}`,
    "Pass the key as a string or a bigint. A number beyond 2^53 may already have lost digits.",
  );
}

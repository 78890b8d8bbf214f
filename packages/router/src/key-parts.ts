import { canonicalText, type KeyType, ReshardError, type ShardKey } from "@reshard/shardmap";

/** The value of each of a key's columns, as PostgreSQL prints it. */
export function keyParts(key: ShardKey, types: readonly KeyType[] | undefined): string[] {
  const whole = canonicalText(key, types);
  if (Array.isArray(key)) return key.map((part, i) => canonicalText([part], types?.slice(i, i + 1)));
  if (!types || types.length === 1) return [whole];
  throw new ReshardError("invalid-key", "This keyspace's key is compound", "Pass its parts as a list.");
}

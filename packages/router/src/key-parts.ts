import {
  canonicalText,
  type KeyType,
  microsOf,
  ReshardError,
  type ShardKey,
  timeText,
} from "@reshard/shardmap";

/** A text for each of a key's columns, which PostgreSQL reads as its value and which routes as the key does. */
export function keyParts(key: ShardKey, types: readonly KeyType[] | undefined): string[] {
  const parts: readonly unknown[] = Array.isArray(key) ? key : [key];
  if (types && parts.length !== types.length) {
    const message = `The shard key has ${parts.length} parts, and the keyspace's has ${types.length}`;
    throw new ReshardError("invalid-key", message, "Pass a compound key as a list.");
  }
  return parts.map((part, i) => {
    if (part instanceof Date) return part.toISOString();
    const text = canonicalText([part] as ShardKey, types?.slice(i, i + 1));
    // A time's canonical text is a count of seconds. Only in UTC does every session and column read it as the rule does.
    const micros = types?.[i] === "time" ? microsOf(text) : undefined;
    return micros === undefined ? text : timeText(micros);
  });
}

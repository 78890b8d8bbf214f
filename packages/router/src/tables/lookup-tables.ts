import { createHash } from "node:crypto";
import { type KeyType, ReshardError, type ShardKey } from "@reshard/shardmap";
import { type TableSqlOptions, tableSql } from "./store.ts";

/** For each index, such as `email`, a value or several. */
export type LookupValues = Record<string, string | readonly string[]>;

export interface Indexed {
  index: string;
  /** Stands for index and value in the tables, which so hold no personal data and no key too long to index. */
  digest: string;
}

/** Entries are on the shard of their value, and claims on the shard of their owner. */
export function lookupTablesSql(options: TableSqlOptions = {}): string {
  const shared = "digest text not null, token uuid not null, made_at timestamptz not null default now()";
  return (
    tableSql("lookup_entries", `${shared}, owner text not null`, "digest", options) +
    tableSql("lookup_claims", `${shared}, held boolean not null default false`, "digest, token", options)
  );
}

export function indexed(index: string, value: string): Indexed {
  if (typeof index !== "string" || typeof value !== "string") {
    throw new ReshardError("invalid-value", `A value of index ${String(index)} is not a string`);
  }
  return {
    index,
    digest: createHash("sha256")
      .update(JSON.stringify([index, value]))
      .digest("hex"),
  };
}

/** In one order for everybody, so that two claims of the same values do not each win a part. */
export function allIndexed(values: LookupValues): Indexed[] {
  const all = Object.entries(values).flatMap(([index, given]) =>
    [given].flat().map((value) => indexed(index, value)),
  );
  return [...new Map(all.map((one) => [one.digest, one])).values()].sort((a, b) =>
    a.digest < b.digest ? -1 : 1,
  );
}

/** A key of the keyspace's types that depends on the value alone. Stored entries rely on it never changing. */
export function keyOfDigest(digest: string, types: readonly KeyType[]): ShardKey {
  const number = Number.parseInt(digest.slice(0, 7), 16);
  const parts = types.map((type) => {
    if (type === "uuid") return digest.slice(0, 32);
    return type === "time" ? new Date(number * 1000).toISOString() : String(number);
  });
  return parts.length > 1 ? parts : (parts[0] as string);
}

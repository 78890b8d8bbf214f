import { ReshardError } from "../error.ts";
import type { KeyedRouting } from "./schema.ts";

/** A changed rule, and for each of its shards the shards of the old rule that its keys come from. */
export interface Revision {
  routing: KeyedRouting;
  sources: number[][];
}

export const unchanged = (count: number, first = 0): number[][] =>
  Array.from({ length: count }, (_, place) => [first + place]);

export const cannot = (message: string, hint: string) => new ReshardError("invalid-change", message, hint);

export function ruleOfKind<Kind extends KeyedRouting["kind"]>(
  routing: KeyedRouting,
  verb: string,
  ...kinds: Kind[]
) {
  if (kinds.some((kind) => kind === routing.kind)) return routing as Extract<KeyedRouting, { kind: Kind }>;
  throw cannot(
    `${verb} needs a ${kinds.join(" or ")} rule, and this one is ${routing.kind}`,
    "docs/routing.md lists the changes that each rule takes.",
  );
}

export function entryOf<T>(list: T[], shard: number): T {
  const entry = list[shard];
  if (entry !== undefined) return entry;
  throw new ReshardError(
    "unknown-shard",
    `The rule has no shard ${shard}`,
    `Leaving pins aside, its shards are 0 to ${list.length - 1}.`,
  );
}

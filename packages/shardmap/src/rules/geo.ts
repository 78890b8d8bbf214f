import { KEY_SEPARATOR } from "../key.ts";
import type { Rule } from "./schema.ts";

/** A canonical text up to its first separator. */
export function firstPart(text: string): string {
  const end = text.indexOf(KEY_SEPARATOR);
  return end < 0 ? text : text.slice(0, end);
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

import { textHasher } from "../hashes.ts";
import type { Rule } from "./schema.ts";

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

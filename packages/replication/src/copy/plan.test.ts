import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cut, gaps } from "./plan.ts";

const round = fc.record({
  blocks: fc.nat(60),
  size: fc.integer({ min: 1, max: 20 }),
  finished: fc.array(fc.boolean(), { minLength: 1 }),
});

test("however a copy is interrupted and its table grows or shrinks, each block is in exactly one chunk", () => {
  const property = fc.property(fc.array(round, { maxLength: 6 }), (rounds) => {
    const done = [];
    for (const { blocks, size, finished } of rounds) {
      const chunks = gaps(done).flatMap((gap) => cut(gap, blocks, size));
      for (const { first, end } of chunks) expect((end ?? blocks) - first).toBeLessThanOrEqual(size);
      done.unshift(...chunks.filter((_, i) => finished[i % finished.length]));
    }
    const all = [...done, ...gaps(done)];
    const covering = (block) =>
      all.filter(({ first, end }) => first <= block && block < (end ?? Infinity)).length;
    expect(Array.from({ length: 70 }, (_, block) => covering(block))).toEqual(Array(70).fill(1));
    expect(gaps(all)).toEqual([]);
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

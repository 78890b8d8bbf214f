import { expect, test } from "vitest";
import { areDisjoint, type Block, carve, divide, roomOf, type Sequence } from "./blocks.ts";

const [INT, BIGINT, SAFE] = [2n ** 31n - 1n, 2n ** 63n - 1n, 2n ** 53n - 1n];

function sequence(own: Partial<Sequence> = {}): Sequence {
  return {
    oid: 1,
    name: "s",
    min: 1n,
    max: BIGINT,
    increment: 1n,
    reached: 100n,
    widest: BIGINT,
    shared: true,
    ...own,
  };
}

const within = (whole: Sequence, { min, max, start }: Block) => ({ ...whole, min, max, reached: start });

function carved(whole: Sequence, moving = 1, owned = 2): [Sequence, Sequence] {
  const outcome = carve(whole, moving, owned);
  if ("code" in outcome) throw new Error(outcome.message);
  return [within(whole, outcome.kept), within(whole, outcome.given)];
}

function divided(copies: Sequence[]): Sequence[] {
  const outcome = divide(copies);
  if ("code" in outcome) throw new Error(outcome.message);
  return outcome.map((block) => within(copies[0] as Sequence, block));
}

function expectApart(whole: Sequence, parts: Sequence[]): void {
  const sorted = parts.toSorted((a, b) => (a.min < b.min ? -1 : 1));
  for (const [i, part] of sorted.entries()) {
    expect(part.min).toBeGreaterThan(sorted[i - 1]?.max ?? whole.min - 1n);
    expect(part.max).toBeLessThanOrEqual(whole.max);
    expect(part.min <= part.reached && part.reached <= part.max).toBe(true);
    expect((part.reached - whole.reached) % whole.increment).toBe(0n);
    expect((part.reached - whole.reached) / whole.increment).toBeGreaterThanOrEqual(0n);
    expect(roomOf(part)).toBeGreaterThan(999_000n);
    const last = part.reached + roomOf(part) * part.increment;
    expect(last < 0n ? -last : last).toBeLessThanOrEqual(whole.widest < SAFE ? whole.widest : SAFE);
  }
}

const KINDS = Object.entries({
  bigint: sequence(),
  integer: sequence({ max: INT, widest: INT }),
  "bigint for an integer column": sequence({ widest: INT }),
  "in steps of 50": sequence({ increment: 50n, reached: 1007n }),
  descending: sequence({ min: -BIGINT, max: -1n, increment: -3n, reached: -8n }),
});

test.each(KINDS)(
  "blocks that are carved again and again stay apart, and fit their columns and a double: %s",
  (_, whole) => {
    const parts = [whole];
    for (const [turn, moving] of [8, 1, 16, 3, 5].entries())
      parts.push(...carved(parts.splice(turn % parts.length, 1)[0] as Sequence, moving, 16));
    expectApart(whole, parts);
  },
);

test.each(KINDS)("equal blocks lie past all that any node has handed out: %s", (_, whole) => {
  const ahead = { ...whole, reached: whole.reached + 5000n * whole.increment };
  const parts = divided([whole, ahead, whole]);
  expectApart(ahead, parts);
  expect(parts.map(({ reached }) => reached)).not.toContain(ahead.reached);
});

test("a block is in proportion to the shards, from an eighth to a half", () => {
  const share = (moving: number) => Math.round(Number(roomOf(carved(sequence(), moving, 64)[1])) / 2 ** 50);
  expect([1, 16, 64].map(share)).toEqual([1, 2, 4]);
});

test("a sequence that is past 2^53 already has the rest of its range", () => {
  expect(roomOf(sequence({ reached: 2n ** 60n }))).toBe(BIGINT - 2n ** 60n);
});

test("a sequence with no room is refused", () => {
  const full = sequence({ widest: INT, reached: INT - 1_999_999n });
  const refusal = { code: "sequence-no-room", message: expect.stringContaining("1999999 more values") };
  expect(carve(full, 1, 2)).toMatchObject(refusal);
  expect(divide([full, full])).toMatchObject(refusal);
  expect(carve({ ...full, reached: full.reached - 1n }, 1, 2)).toHaveProperty("given");
});

test("sequences are disjoint if their ranges are apart or they are interleaved", () => {
  expect(areDisjoint(sequence({ max: 200n }), sequence({ min: 201n, reached: 201n }))).toBe(true);
  expect(areDisjoint(sequence({ max: 201n }), sequence({ min: 201n, reached: 201n }))).toBe(false);
  const stepping = (increment: bigint, reached: bigint) => sequence({ increment, reached });
  expect(areDisjoint(stepping(2n, 7n), stepping(2n, 10n))).toBe(true);
  expect(areDisjoint(stepping(2n, 7n), stepping(2n, 11n))).toBe(false);
  expect(areDisjoint(stepping(2n, 7n), stepping(3n, 10n))).toBe(false);
});

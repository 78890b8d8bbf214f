import * as fc from "fast-check";
import { expect, test } from "vitest";
import { shardOf } from "./routing.ts";
import { routingSchema } from "./rules/schema.ts";

const routing = (hash, shards) => ({ kind: "hash", hash, shards });
const anyRouting = fc.record({
  kind: fc.constant("hash"),
  hash: fc.constantFrom("murmur3", "fnv1a"),
  shards: fc.integer({ min: 1, max: 16_384 }),
});

test.each([
  ["fnv1a", "", 0x811c9dc5],
  ["fnv1a", "a", 0xe40c292c],
  ["fnv1a", "foobar", 0xbf9cf968],
  ["murmur3", "", 0],
  ["murmur3", "hello", 0x248bfa47],
  ["murmur3", "The quick brown fox jumps over the lazy dog", 0x2e4ff723],
])("%s of %j is the standard value", (hash, key, expected) => {
  expect(shardOf(routing(hash, 2 ** 32), key)).toBe(expected);
});

test("keys keep their shards", () => {
  const shards = ["tenant:1", "tenant:42", "acme"].map((key) => shardOf(routing("fnv1a", 1024), key));
  expect(shards).toEqual([564, 491, 431]);
});

test("FNV-1a hashes the UTF-8 bytes of any text", async () => {
  const exact = (text) =>
    new TextEncoder()
      .encode(text)
      .reduce((h, byte) => ((h ^ BigInt(byte)) * 16777619n) % 2n ** 32n, 2166136261n);
  await fc.assert(
    fc.property(fc.string({ unit: "binary" }), (key) => {
      expect(shardOf(routing("fnv1a", 1000), key)).toBe(Number(exact(key) % 1000n));
    }),
    { seed: 1 },
  );
});

test("an integer routes alike as a number, a bigint and text, to a shard that exists", async () => {
  await fc.assert(
    fc.property(anyRouting, fc.maxSafeInteger(), (rule, key) => {
      const shard = shardOf(rule, key);
      expect([shardOf(rule, BigInt(key)), shardOf(rule, `${key}`)]).toEqual([shard, shard]);
      expect(Number.isInteger(shard) && shard >= 0 && shard < rule.shards).toBe(true);
    }),
    { seed: 2 },
  );
});

test.each([[2 ** 53], [1.5], [Number.NaN], [Infinity], [undefined], [null], [true], [{}], [[]]])(
  "the key %o is refused",
  (key) => {
    expect(() => shardOf(routing("murmur3", 8), key)).toThrow(
      expect.objectContaining({ code: "invalid-key" }),
    );
  },
);

test("a routing rule has 1 to 16,384 shards, a known hash and no other field", () => {
  const accepts = (change) => routingSchema.safeParse({ ...routing("fnv1a", 1), ...change }).success;
  expect([{}, { shards: 16_384 }].map(accepts)).toEqual([true, true]);
  expect(
    [{ shards: 0 }, { shards: 16_385 }, { shards: 1.5 }, { hash: "md5" }, { seed: 1 }].filter(accepts),
  ).toEqual([]);
});

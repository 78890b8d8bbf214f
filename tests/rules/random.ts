import { canonicalText, routingSchema, timeText, validateRouting } from "@reshard/shardmap";
import * as fc from "fast-check";

export const sample = (arbitrary, numRuns: number, seed = 11) => fc.sample(arbitrary, { seed, numRuns });

const oneOf = (characters: string) => fc.constantFrom(...characters);
/** Few characters, so that keys meet bounds. They sort differently by collation, by UTF-16 and by UTF-8. */
export const texts = {
  UTF8: fc.string({ unit: oneOf(`aAb-:'"\\%,{ éž\ue000\uffee😀`), maxLength: 3 }),
  LATIN1: fc.string({ unit: oneOf(`aAb-:'"\\%,{ éÿ`), maxLength: 3 }),
};

const near = (...centres: bigint[]) =>
  fc
    .tuple(fc.constantFrom(...centres), fc.bigInt({ min: -3n, max: 3n }))
    .map(([centre, step]) => centre + step);
export const integers = near(0n, 2n ** 53n, -(2n ** 53n), 2n ** 63n - 4n, 4n - 2n ** 63n).map(String);
const DAY = 86_400_000_000n;
export const times = near(0n, -40_000n * DAY, 20_000n * DAY, 20_001n * DAY, 2_000_000n * DAY).map(timeText);

const bytewise = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const numeric = (type) => (a, b) => {
  const [x, y] = [a, b].map((key) => BigInt(canonicalText(key, [type]).replace(".", "")));
  return Number(x - y);
};

/** Valid rules of every kind over the keys, with and without pins. */
export function rulesOver(type: string, keys) {
  const canonical = keys.map((key) => canonicalText(key, [type]));
  const hash = fc.constantFrom("hashtext", "murmur3", "fnv1a");
  const shards = fc.integer({ min: 1, max: 12 });
  const range = fc.uniqueArray(keys.filter(Boolean), { maxLength: 8 }).chain((bounds) => {
    const ends = [null, ...bounds.sort(type === "text" ? bytewise : numeric(type)), null];
    const ranges = ends.slice(1).map((to, i) => ({ from: ends[i], to }));
    return fc
      .shuffledSubarray(ranges, { minLength: ranges.length })
      .map((ranges) => ({ kind: "range", type, ranges }));
  });
  const prefixes = canonical.map((key) => key.split(":")[0]).filter(Boolean);
  const base = fc.oneof(
    fc.record({ kind: fc.constant("hash"), hash, shards }),
    fc.record({
      kind: fc.constant("ring"),
      hash: fc.constantFrom("hashtext", "murmur3"),
      vnodes: fc.constantFrom(1, 3, 150),
      members: fc
        .array(fc.constantFrom(0.5, 1, 2), { minLength: 1, maxLength: 5 })
        .map((weights) => weights.map((weight, i) => ({ name: `m${i}`, weight }))),
    }),
    range,
    fc
      .tuple(fc.uniqueArray(canonical, { minLength: 3, maxLength: 20 }), fc.boolean())
      .map(([listed, open]) => ({
        kind: "directory",
        keys: [listed[0], listed.slice(2), [], listed[1]],
        ...(open && { default: 2 }),
      })),
    fc
      .tuple(hash, shards, shards, fc.uniqueArray(prefixes, { minLength: 2 }))
      .map(([hash, a, b, [first, ...rest]]) => ({
        kind: "geo",
        hash,
        regions: [
          { name: first, shards: a },
          { name: "others", shards: b, prefixes: rest },
        ],
      })),
  );
  return fc.tuple(base, fc.uniqueArray(canonical, { maxLength: 3 })).map(([rule, pins]) => {
    const fits = (pin) => validateRouting(routingSchema.parse({ ...rule, pins: [pin] }), [type]).length === 0;
    return routingSchema.parse({ ...rule, pins: pins.filter(fits) });
  });
}

/** What `work` gives, or the code of its error. */
export function outcome(work: () => unknown) {
  try {
    return work();
  } catch (error) {
    if (!error.code) throw error;
    return error.code;
  }
}

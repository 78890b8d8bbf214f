import { expect, test } from "vitest";
import { canonicalText } from "../key.ts";
import { pinnedKeys, regionOf, saltedKeys, shardCount, shardOf } from "../routing.ts";
import { routingSchema } from "./schema.ts";
import { validateRouting } from "./validate.ts";

const rule = (fields) => routingSchema.parse(fields);
const failing = (code) => expect.objectContaining({ code });
const tenants = Array.from({ length: 30_000 }, (_, i) => `tenant:${i}`);
const sizes = (group) => Object.values(Object.groupBy(tenants, group)).map((keys) => keys.length);

test("30,000 tenants under FNV-1a spread over 1,024 shards on 3 nodes as 9,995, 10,145 and 9,860", () => {
  const routing = rule({ kind: "hash", hash: "fnv1a", shards: 1024 });
  expect(sizes((key) => shardOf(routing, key) % 3)).toEqual([9995, 10_145, 9860]);
});

test("a ring shares keys by weight, and a new member takes keys only for itself", () => {
  const members = [{ name: "a" }, { name: "b", weight: 2 }, { name: "c" }];
  const [ring, grown] = [members, [...members, { name: "d" }]].map((members) =>
    rule({ kind: "ring", members }),
  );
  expect(ring.vnodes).toBe(150);
  for (const [shard, size] of sizes((key) => shardOf(ring, key)).entries()) {
    expect(size / tenants.length).toBeCloseTo([0.25, 0.5, 0.25][shard], 1);
  }
  const moved = tenants.filter((key) => shardOf(ring, key) !== shardOf(grown, key));
  expect(new Set(moved.map((key) => shardOf(grown, key)))).toEqual(new Set([3]));
  expect(moved.length / tenants.length).toBeCloseTo(0.2, 1);
});

test.each([
  ["integer", "9007199254740993", ["", -1, 9007199254740992n], ["9007199254740993", " +09007199254740994"]],
  ["text", "\uffee", ["", "Z", "é"], ["\uffee", "😀"]],
  [
    "time",
    "2027-01-01",
    ["-infinity", "2027-01-01T00:59:59.999999+01:00", new Date("2026-12-31T23:59:59.999Z")],
    ["2026-12-31 19:00-05", new Date("2027-01-01Z"), "infinity"],
  ],
])("a range of %s has its lower bound and not its upper", (type, bound, below, above) => {
  const routing = rule({ kind: "range", type, ranges: [{ from: bound }, { to: bound }] });
  expect([...below, ...above].map((key) => shardOf(routing, key))).toEqual([
    ...below.map(() => 1),
    ...above.map(() => 0),
  ]);
});

test.each([
  [1_800_000_000_000],
  ["2027-02-30"],
  ["2027-01-01T12:00"],
  ["01/02/2027"],
  [new Date(Number.NaN)],
])("%o is no time", (key) => expect(() => canonicalText(key, ["time"])).toThrow(failing("invalid-key")));

test("a directory knows only its keys, unless it has a default", () => {
  const keys = ["acme", [7, "__proto__"]];
  const closed = rule({ kind: "directory", keys });
  expect(["acme", 7n, "__proto__"].map((key) => shardOf(closed, key))).toEqual([0, 1, 1]);
  expect(() => shardOf(closed, "constructor")).toThrow(failing("unknown-key"));
  expect(shardOf(rule({ kind: "directory", keys, default: 1 }), "Acme")).toBe(1);
});

test("a key stays in its region's shards, also when it is pinned", () => {
  const regions = [
    { name: "us", shards: 2 },
    { name: "eu", shards: 3, prefixes: ["de", "fr"] },
  ];
  const geo = rule({ kind: "geo", regions, pins: ["fr:7"] });
  const shardsOf = (prefix) => new Set(Array.from({ length: 99 }, (_, i) => shardOf(geo, [prefix, i])));
  expect(["us", "de", "fr"].map(shardsOf)).toEqual(
    [
      [0, 1],
      [2, 3, 4],
      [2, 3, 4, 5],
    ].map((ids) => new Set(ids)),
  );
  expect([0, 1, 2, 4, 5].map((shard) => regionOf(geo, shard))).toEqual(["us", "us", "eu", "eu", "eu"]);
  expect(pinnedKeys(geo)).toEqual([{ key: "fr:7", shard: 5 }]);
  expect(() => shardOf(geo, "eu:1")).toThrow(failing("unknown-key"));
});

test("a salted key lists itself and its sub-keys in the form in which it was given", () => {
  const routing = rule({ kind: "hash", shards: 8, salts: [{ key: "7:hot", count: 2 }] });
  expect(saltedKeys(routing, "7:hot")).toEqual(["7:hot", "7:hot#0", "7:hot#1"]);
  expect(saltedKeys(routing, [7, "hot"])).toEqual([
    [7, "hot"],
    [7, "hot#0"],
    [7, "hot#1"],
  ]);
  expect(saltedKeys(routing, "cold")).toEqual(["cold"]);
});

test("external routing has shards, and no way to them", () => {
  const external = rule({ kind: "external", shards: 3 });
  expect(shardCount(external)).toBe(3);
  expect(() => shardOf(external, "a")).toThrow(failing("external-routing"));
});

const integers = (...ranges) => ({
  kind: "range",
  type: "integer",
  ranges: ranges.map(([from, to]) => ({ from, to })),
});
const hash = { kind: "hash", shards: 2 };

test.each([
  ["map-gap", /shard 1 .* from "5" to "10"/, integers([null, 5], [10, null])],
  ["map-gap", /below "0"/, integers([0, null])],
  ["map-gap", /from "9" on/, integers([null, 9])],
  ["map-overlap", /shard 0 overlaps that of shard 1 at "9"/, integers([9, null], [null, 10])],
  ["map-overlap", /shard 1 overlaps that of shard 0/, integers([null, 50], [10, 20], [50, null])],
  ["invalid-range", /is empty/, integers([null, 5], [5, 5], [5, null])],
  ["invalid-range", /"9223372036854775808"/, integers([null, "9223372036854775808"])],
  ["key-mismatch", /type uuid/, integers([null, null]), ["uuid"]],
  ["map-overlap", /key "a"/, { kind: "directory", keys: ["a", ["b", "a"]] }],
  ["unknown-shard", /default shard 1/, { kind: "directory", keys: ["a"], default: 1 }],
  ["unknown-key", /"b"/, { kind: "directory", keys: ["a"], pins: ["b"] }],
  ["unknown-key", /"a#1"/, { kind: "directory", keys: ["a", "a#0"], salts: [{ key: "a", count: 2 }] }],
  ["map-overlap", /member "a"/, { kind: "ring", members: [{ name: "a" }, { name: "a" }] }],
  ["routing-too-large", /virtual nodes/, { kind: "ring", members: [{ name: "a", weight: 1000 }] }],
  ["routing-too-large", /shards is 16385/, { ...hash, shards: 16_384, pins: ["a"] }],
  [
    "map-overlap",
    /prefix "us"/,
    {
      kind: "geo",
      regions: [
        { name: "us", shards: 1 },
        { name: "eu", shards: 1, prefixes: ["us"] },
      ],
    },
  ],
  ["invalid-key", /pin "007"/, { ...hash, pins: ["007"] }, ["integer"]],
  ["key-mismatch", /salt/, { ...hash, salts: [{ key: 7, count: 2 }] }, ["integer"]],
])("validation finds %s and names it: %s", (code, message, fields, types = undefined) => {
  expect(validateRouting(rule(fields), types)).toMatchObject([
    { code, message: expect.stringMatching(message) },
  ]);
});

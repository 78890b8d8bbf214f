import * as fc from "fast-check";
import { expect, test } from "vitest";
import { shardMapSchema } from "./map.ts";
import { validateMap } from "./validate.ts";

const node = { name: "pg1", address: "postgres://pg1:5432/app" };
const placed = (ids, name = "pg1") => ids.map((id) => ({ id, node: name, epoch: 1 }));
const named = (...names) => ({ layout: { kind: "schemas", names } });
const codes = (change) =>
  validateMap(
    shardMapSchema.parse({
      keyspace: "app",
      version: 1,
      layout: { kind: "schemas", pattern: "shard_%d" },
      routing: { kind: "hash", hash: "murmur3", shards: 2 },
      shards: placed([0, 1]),
      nodes: [node],
      ...change,
    }),
  ).map((finding) => finding.code);

test.each([
  [[], {}],
  [[], named("public", "x".repeat(63))],
  [[], named("resharded", "PG_1")],
  [["map-gap"], { shards: placed([1]) }],
  [["map-overlap"], { shards: placed([0, 1, 1]) }],
  [["unknown-shard"], { shards: placed([0, 1, 2]) }],
  [["unknown-node", "map-gap"], { shards: placed([0], "pg9") }],
  [["duplicate-node"], { nodes: [node, node] }],
  [["layout-mismatch"], named("a")],
  [["duplicate-schema"], named("a", "a")],
  [["schema-name-too-long"], named("a", "é".repeat(32))],
  ...["pg_x", "information_schema", "reshard", "reshard_1", "$user"].map((name) => [
    ["reserved-schema"],
    named("a", name),
  ]),
])("finds %j in a map with %j", (expected, change) => {
  expect(codes(change)).toEqual(expected);
});

test("a map is valid exactly when it places each shard once", async () => {
  await fc.assert(
    fc.property(fc.array(fc.nat(2), { maxLength: 3 }), (ids) => {
      expect(codes({ shards: placed(ids) }).length === 0).toBe(ids.toSorted().join() === "0,1");
    }),
    { seed: 4 },
  );
});

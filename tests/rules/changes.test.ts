import { applyChange, routingSchema, shardCount, shardOf, siblingsOf, validateMap } from "@reshard/shardmap";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { outcome, rulesOver, sample, texts } from "./random.ts";

const layout = { kind: "rows", tables: { "public.t": "k" }, keyTypes: ["text"] };
const nodes = ["a", "b"].map((name) => ({ name, address: name }));
const mapOf = (routing, nodeOf = (_) => "a") => ({
  keyspace: "app",
  version: 1,
  layout,
  routing,
  nodes,
  shards: Array.from({ length: shardCount(routing) }, (_, id) => ({ id, node: nodeOf(id), epoch: 1 })),
});

test("a change leaves every key on its node, and a shard number keeps its epoch only while it keeps its keys", async () => {
  const [key, shard] = [texts.UTF8, fc.nat(5)];
  const keys = await sample(key, 300);
  const change = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
  const changes = fc.oneof(
    change("pin", { key }),
    change("split", { shard, at: key }),
    change("merge", { shards: fc.tuple(shard, shard) }),
    change("double"),
    change("halve"),
    change("add-keys", { shard, keys: fc.tuple(key) }),
    change("add-shard", { keys: fc.tuple(key), node: fc.constantFrom("a", "b") }),
    change("remove-keys", { keys: fc.tuple(key) }),
    change("salt", { key, count: fc.constant(2) }),
    change("add-member", { name: fc.constantFrom("x", "y") }),
  );
  const made = new Set();
  const runs = fc.tuple(
    rulesOver("text", key),
    fc.nat(255),
    fc.array(changes, { minLength: 12, maxLength: 12 }),
  );
  for (const [routing, bits, steps] of await sample(runs, 150)) {
    let map = mapOf(routing, (id) => ((bits >> id) & 1 ? "b" : "a"));
    const highest = new Map(map.shards.map(({ id }) => [id, 1]));
    for (const step of steps) {
      const next = outcome(() => applyChange(map, step));
      const groups = outcome(() => siblingsOf(map, step));
      if (typeof groups === "string") continue;
      const apart = groups.some((group) => new Set(group.map((id) => map.shards[id].node)).size > 1);
      if (step.kind !== "add-shard") expect(next === "shards-apart").toBe(apart);
      if (next === "shards-apart") continue;
      made.add(step.kind);
      expect(validateMap(next)).toEqual([]);
      expect(next.generation).toBe((map.generation ?? 1) + 1);
      const renewed = ({ id, epoch }) => epoch > (highest.get(id) ?? 0);
      const misrouted = keys.filter((key) => {
        const [from, to] = [map, next].map(
          ({ routing, shards }) => shards[outcome(() => shardOf(routing, key))],
        );
        return from && to && (from.node !== to.node || (from.id !== to.id && !renewed(to)));
      });
      expect(misrouted, JSON.stringify([map, step])).toEqual([]);
      for (const { id, epoch } of next.shards) highest.set(id, epoch);
      map = next;
    }
  }
  expect(made.size).toBe(10);
});

test("a pinned key merges only into the shard that it came from", () => {
  const ranges = [{ to: "m" }, { from: "m" }];
  const map = mapOf(routingSchema.parse({ kind: "range", type: "text", ranges, pins: ["x", "a"] }));
  expect(outcome(() => applyChange(map, { kind: "merge", shards: [0, 2] }))).toBe("invalid-change");
  const { routing } = applyChange(map, { kind: "merge", shards: [2, 1] });
  expect(["x", "a", "b"].map((key) => shardOf(routing, key))).toEqual([1, 2, 0]);
});

test.each([
  ["invalid-range", { kind: "split", shard: 1, at: "z" }],
  ["invalid-range", { kind: "split", shard: 1, at: "g" }],
  ["unknown-shard", { kind: "split", shard: 3, at: "h" }],
  ["invalid-change", { kind: "merge", shards: [0, 2] }],
  ["invalid-change", { kind: "merge", shards: [1, 1] }],
  ["invalid-change", { kind: "double" }],
  ["invalid-change", { kind: "unsalt", key: "a" }],
])("ranges answer %s to %j", (code, change) => {
  const ranges = [{ to: "g" }, { from: "g", to: "p" }, { from: "p" }];
  expect(outcome(() => applyChange(mapOf({ kind: "range", type: "text", ranges }), change))).toBe(code);
});

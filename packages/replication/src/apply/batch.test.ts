import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Tuple } from "../wal/tuple.ts";
import { TableBatch } from "./batch.ts";

const key = fc.constantFrom("a", "b", "c", "d");
const value = fc.constantFrom("", "x", "y", "-", null);
const UNCHANGED = Symbol();
const field = (text) =>
  typeof text === "string" ? Tuple.field(Buffer.from(text)) : Buffer.from(text ? "u" : "n");
const texts = (tuple) =>
  tuple
    .fields()
    .map((field) => (field.length > 1 ? String(field.subarray(5)) : `${field}` === "u" ? UNCHANGED : null));
const change = (before, after, isInsert = false) => ({
  kind: "row",
  oid: 1,
  before: before ? Tuple.of(before.map(field)) : null,
  after: after ? Tuple.of(after.map(field)) : null,
  isInsert,
});
const verb = fc.constantFrom(...Array(4).fill(["insert", "update", "update", "delete"]).flat(), "truncate");

test("a keyed batch has the effect of its changes one by one", () => {
  const step = fc.record({ verb, key, to: key, value, untouched: fc.boolean() });
  const property = fc.property(
    fc.array(fc.tuple(key, value)),
    fc.array(step, { size: "medium" }),
    (rows, steps) => {
      const model = new Map(rows);
      const batch = new TableBatch({ key: [{}], keyPlaces: [0] });
      for (const { verb, key, to, value, untouched } of steps) {
        if (verb === "truncate") {
          model.clear();
          batch.truncate();
        } else if (verb === "insert" && !model.has(key)) {
          model.set(key, value);
          batch.add(change(null, [key, value], true));
        } else if (verb === "delete" && model.delete(key)) batch.add(change([key, null], null));
        else if (verb === "update" && model.has(key) && (to === key || !model.has(to))) {
          // A NULL is never stored out of line.
          const kept = untouched && model.get(key) !== null;
          const now = kept ? model.get(key) : value;
          model.delete(key);
          model.set(to, now);
          batch.add(change(to === key ? null : [key, null], [to, kept ? UNCHANGED : now]));
        }
      }

      const start = new Map(batch.truncated ? [] : rows);
      const applied = new Map(start);
      for (const { named, existed, row, origin } of batch.keys.values()) {
        expect(applied.delete(texts(named)[0])).toBe(existed);
        const [key, value] = row ? texts(row) : [];
        if (row) applied.set(key, value === UNCHANGED ? start.get(texts(origin.named)[0]) : value);
      }
      expect(applied).toEqual(model);
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a keyless batch has the effect of its changes one by one", () => {
  const row = fc.tuple(value, value);
  const property = fc.property(
    fc.array(row),
    fc.array(fc.record({ verb, row, at: fc.nat() }), { size: "medium" }),
    (rows, steps) => {
      const model = [...rows];
      const batch = new TableBatch({ key: null, keyPlaces: null, stored: [{}, {}] });
      for (const { verb, row, at } of steps) {
        if (verb === "truncate") {
          model.length = 0;
          batch.truncate();
        } else if (verb === "insert" || model.length > 0) {
          const [before] = verb === "insert" ? [] : model.splice(at % model.length, 1);
          if (verb !== "delete") model.push(row);
          batch.add(change(before, verb === "delete" ? null : row, verb === "insert"));
        }
      }

      const applied = batch.truncated ? [] : rows.map((row) => JSON.stringify(row));
      for (const { row, gained } of batch.counts.values()) {
        const image = JSON.stringify(texts(row));
        for (let i = 0; i < gained; i++) applied.push(image);
        for (let i = 0; i > gained; i--) expect(applied.splice(applied.indexOf(image), 1)).toEqual([image]);
      }
      expect(applied.sort()).toEqual(model.map((row) => JSON.stringify(row)).sort());
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 500 });
});

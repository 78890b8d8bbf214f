import * as fc from "fast-check";
import { expect, test } from "vitest";
import { describe, difference } from "./difference.ts";

const sketch = fc.record({
  type: fc.constantFrom("TABLE", "INDEX", "ACL", "COMMENT", "TABLE ATTACH"),
  needs: fc.array(fc.nat(), { maxLength: 2 }),
  fate: fc.constantFrom("same", "same", "same", "same", "same", "redefined", "rewritten", "gone"),
});

/** What a target has, where each object needs only earlier ones, and what the source's DDL made of that. */
const definitions = fc.array(sketch, { maxLength: 12 }).map((sketches) => {
  const have = sketches.map(({ type, needs }, i) => ({
    ...{
      key: `${i}`,
      type,
      schema: "s",
      name: `o${i}`,
      owner: "",
      afterData: type === "INDEX",
      create: "create",
    },
    drop: ["TABLE", "INDEX"].includes(type) ? "drop" : "",
    needs: i === 0 ? [] : needs.map((need) => `${need % i}`),
    version: type === "TABLE" ? "1" : null,
  }));
  const want = have.flatMap((object, i) => {
    const rewritten = { ...object, version: object.version && "2" };
    return { same: object, redefined: { ...object, create: "other" }, rewritten, gone: [] }[sketches[i].fate];
  });
  return { have, want };
});

const holds = (check) => fc.assert(fc.property(definitions, check), { seed: 1, numRuns: 500 });

test("what is kept is as wanted, and needs nothing that is dropped", () => {
  return holds(({ have, want }) => {
    const { toDrop } = difference(have, want);
    const dropped = toDrop?.filter(({ drop }) => drop).map(({ key }) => key);
    for (const kept of toDrop ? have.filter((object) => !toDrop.includes(object)) : []) {
      expect(want).toContainEqual(kept);
      for (const need of kept.needs) expect(dropped).not.toContain(need);
    }
  });
});

test("an object that has no DROP goes only with one that it needs, unless it can be stated again", () => {
  return holds(({ have, want }) => {
    const toDrop = difference(have, want).toDrop ?? [];
    for (const { key, type, needs } of toDrop.filter(({ drop }) => !drop)) {
      const restated = type === "COMMENT" && want.some((object) => object.key === key);
      expect(restated || toDrop.some((object) => needs.includes(object.key))).toBe(true);
    }
  });
});

test("new objects cost no old one, and an unchanged definition is no news", () => {
  return holds(({ have }) => {
    expect(difference(have.slice(0, have.length >> 1), have)).toEqual({ changed: [], toDrop: [] });
    expect(describe(have, have, difference(have, have))).toBe("");
  });
});

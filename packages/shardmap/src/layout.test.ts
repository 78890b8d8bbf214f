import * as fc from "fast-check";
import { expect, test } from "vitest";
import { layoutSchema, schemaOf } from "./layout.ts";

test.each([
  ["shard_%04d", 7, "shard_0007"],
  ["s%02d", 123, "s123"],
  ["%d", 0, "0"],
  ["%%d_%d%%", 5, "%d_5%"],
])("%s names shard %i", (pattern, shard, name) => {
  expect(schemaOf(layoutSchema.parse({ kind: "schemas", pattern }), shard)).toBe(name);
});

test("the text around a pattern's number stays as it is", async () => {
  const text = fc.string({ unit: fc.constantFrom("%", "d", "0", "4", "$&", "é", '"', "\n"), maxLength: 8 });
  await fc.assert(
    fc.property(text, text, fc.nat(16_383), (before, after, shard) => {
      const pattern = [before, after].map((part) => part.replaceAll("%", "%%")).join("%d");
      expect(schemaOf(layoutSchema.parse({ kind: "schemas", pattern }), shard)).toBe(before + shard + after);
    }),
    { seed: 3 },
  );
});

test.each(["shard", "%%d", "%d_%d", "%s", "%4d", "%00d", "%d%", "%0100d"])(
  "the pattern %s is refused",
  (pattern) => {
    expect(layoutSchema.safeParse({ kind: "schemas", pattern }).error?.message).toMatch(/exactly one %d/);
  },
);

test.each([
  ["neither names nor a pattern", {}],
  ["names and a pattern", { names: ["a"], pattern: "%d" }],
  ["a misspelt field", { name: ["a"] }],
  ["an empty name", { names: [""] }],
  ["a NUL", { names: ["a\0"] }],
  ["too many names", { names: Array(16_385).fill("a") }],
])("a layout with %s is refused", (_, fields) => {
  expect(layoutSchema.safeParse({ kind: "schemas", ...fields }).success).toBe(false);
});

test("a shard outside the layout has no schema", () => {
  expect(schemaOf({ kind: "schemas", names: ["a", "b"] }, 1)).toBe("b");
  expect(() => schemaOf({ kind: "schemas", names: ["a", "b"] }, 2)).toThrow("no shard 2");
  expect(() => schemaOf({ kind: "schemas", pattern: "%d" }, -1)).toThrow("no shard -1");
});

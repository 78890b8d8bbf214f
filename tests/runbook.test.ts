import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { errorCodes } from "../packages/shardmap/src/error.ts";

const root = join(import.meta.dirname, "..");
const readAll = (pattern, exclude) =>
  globSync(pattern, { cwd: root })
    .filter((file) => !exclude?.test(file))
    .map((file) => readFileSync(join(root, file), "utf8"))
    .join("\n");

// The compiler refuses a code that is not in the catalogue, so these are all that the source can raise.
const codes = Object.keys(errorCodes);

test("the manual answers for every code of the catalogue", () => {
  expect(codes).toEqual(expect.arrayContaining(["wal-level", "deposed", "interrupted"]));
  const manual = readAll("docs/*.md");
  expect(codes.filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});

test("every code of the catalogue is raised somewhere", () => {
  const source = readAll("{apps,packages}/*/src/**/*.ts", /\.test\.ts$|error-codes\.ts$/)
    // A code that is only tested for is not raised.
    .replace(/hasCode\([^)]*\)|code [!=]== "[\w-]+"/g, "");
  expect(codes.filter((code) => !source.includes(`"${code}"`))).toEqual([]);
});

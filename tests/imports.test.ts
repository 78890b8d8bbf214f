import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const read = (file) => readFileSync(join(root, file), "utf8");

/** A part may import only those of earlier layers. */
const LAYERS = [
  ["shardmap", "dial", "units"],
  ["router", "control", "postgres"],
  ["node", "contract"],
  ["replication"],
  ["layouts"],
  ["worker", "testkit"],
  ["orchestrator"],
  ["cli", "dashboard"],
];
const layerOf = (name) => LAYERS.findIndex((layer) => layer.includes(name));
const IMPORT = /(?:\bfrom |\bimport[ (])"([^"]+)"/g;

const parts = globSync("{apps,packages}/*/package.json", { cwd: root }).map((manifest) => {
  const folder = dirname(manifest);
  const { name, dependencies = {} } = JSON.parse(read(manifest));
  const imports = globSync(`${folder}/src/**/*.{ts,tsx}`, { cwd: root })
    .filter((file) => !file.endsWith(".test.ts"))
    .flatMap((file) =>
      [...read(file).matchAll(IMPORT)].map(([, path]) => ({
        file,
        target: path.startsWith(".") ? join(dirname(file), path) : path,
        isRelative: path.startsWith("."),
      })),
    );
  return { name: name.split("/")[1], folder, dependencies, imports };
});

test("every app and package has a layer", () => {
  expect(parts.map(({ name }) => name).sort()).toEqual(LAYERS.flat().sort());
});

test.each(parts)("$name depends only on earlier layers", ({ name, dependencies, imports }) => {
  const used = [...Object.keys(dependencies), ...imports.map(({ target }) => target)];
  const ours = used.filter((path) => path.startsWith("@reshard/"));
  expect(ours.filter((path) => layerOf(path.split("/")[1]) >= layerOf(name))).toEqual([]);
});

test.each(parts)("no relative import leaves the source of $name", ({ folder, imports }) => {
  const isOwn = (target) => target.startsWith(`${folder}/src/`) || target === `${folder}/package.json`;
  expect(imports.filter(({ isRelative, target }) => isRelative && !isOwn(target))).toEqual([]);
});

test("the worker reaches a layout only through the Layout interface", () => {
  const layouts = "apps/worker/src/move/layout/";
  const crossings = parts
    .flatMap(({ imports }) => imports)
    .filter(({ file, target }) => target.startsWith(layouts) && !file.startsWith(layouts));
  expect(new Set(crossings.map(({ target }) => target.slice(layouts.length)))).toEqual(
    new Set(["index.ts", "layout.ts"]),
  );
});

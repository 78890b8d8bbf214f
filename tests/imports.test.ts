import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { layoutSchema } from "@reshard/shardmap";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "..");
const read = (file) => readFileSync(join(root, file), "utf8");

/** A part may import only those of earlier layers. */
const LAYERS = [
  ["shardmap", "units"],
  ["contract"],
  ["postgres", "dashboard"],
  ["node", "control", "router"],
  ["replication", "sandbox"],
  ["switchover", "testkit"],
  ["layouts"],
  ["worker", "orchestrator", "pgbouncer"],
  ["cli"],
];
/** What a part must do without, although its layer would allow it. */
const FORBIDDEN = {
  // It never connects to a node.
  orchestrator: ["node", "replication", "switchover", "layouts"],
  // These work on nodes, and leave the control database to the worker.
  replication: ["control"],
  switchover: ["control"],
  layouts: ["control"],
};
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

test.each(parts)("$name depends only on what its layer allows", ({ name, dependencies, imports }) => {
  const used = [...Object.keys(dependencies), ...imports.map(({ target }) => target)];
  const ours = new Set(used.filter((path) => path.startsWith("@reshard/")).map((path) => path.split("/")[1]));
  const isBreach = (other) => layerOf(other) >= layerOf(name) || FORBIDDEN[name]?.includes(other);
  expect([...ours].filter(isBreach)).toEqual([]);
});

test("the router's core knows no driver", () => {
  const core = "packages/router/src/core/";
  const { imports } = parts.find(({ name }) => name === "router");
  const outside = imports.filter(({ file, target }) => file.startsWith(core) && !target.startsWith(core));
  expect(
    outside.filter(
      ({ target, isRelative }) => isRelative || /^(pg|@reshard\/postgres(\/driver)?)$/.test(target),
    ),
  ).toEqual([]);
});

test("no app or package depends on the test kit, which must not ship and would give turbo a cycle", () => {
  const users = parts.filter(
    ({ folder, name }) => name !== "testkit" && read(`${folder}/package.json`).includes("@reshard/testkit"),
  );
  expect(users.map(({ name }) => name)).toEqual([]);
});

test("the contract runs in a browser", () => {
  const { imports } = parts.find(({ name }) => name === "contract");
  const isAllowed = ({ isRelative, target }) => isRelative || /^(zod|@reshard\/shardmap)(\/|$)/.test(target);
  expect(imports.filter((found) => !isAllowed(found))).toEqual([]);
});

test.each(parts)("no relative import leaves the source of $name", ({ folder, imports }) => {
  const isOwn = (target) => target.startsWith(`${folder}/src/`) || target === `${folder}/package.json`;
  expect(imports.filter(({ isRelative, target }) => isRelative && !isOwn(target))).toEqual([]);
});

test.each(parts)("no files of $name import each other in a circle, even for types", ({ imports }) => {
  const importsOf = Map.groupBy(imports, ({ file }) => file);
  const [circles, done] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    else if (!done.has(file)) {
      done.add(file);
      for (const { target } of importsOf.get(file) ?? []) visit(target, [...path, file]);
    }
  };
  for (const file of importsOf.keys()) visit(file, []);
  expect(circles).toEqual([]);
});

test("only the node package, and the router's one statement, name the nodes' own tables", () => {
  const schema = globSync("packages/node/src/schema/migrations/*.sql", { cwd: root }).map(read).join("\n");
  const tables = [...schema.matchAll(/^create (?:table|view) reshard\.(\w+)/gm)].map(([, name]) => name);
  expect(tables).toContain("ownership");
  const statement = new RegExp(
    `\\b(from|into|update|join|table)\\s+reshard\\.(${tables.join("|")}|\\$\\{\\w+)\\b`,
    "i",
  );
  const users = globSync("{apps,packages}/*/src/**/*.{ts,tsx}", { cwd: root })
    .filter((file) => !file.endsWith(".test.ts") && !file.startsWith("packages/node/"))
    .filter((file) => statement.test(read(file)));
  expect(users).toEqual(["packages/router/src/client/enter.ts"]);
});

const LAYOUTS = layoutSchema.options.map((option) => option.shape.kind.value);
const folderOf = (layout) => `packages/layouts/src/${layout}/`;

test.each(LAYOUTS)("the %s layout's folder is entered only by layoutOf", (layout) => {
  const entries = parts
    .flatMap(({ imports }) => imports)
    .filter(({ file, target }) => target.startsWith(folderOf(layout)) && !file.startsWith(folderOf(layout)))
    .map(({ file, target }) => `${file} -> ${target}`);
  // `inspect` drafts a rows layout for a database that has none yet, so no keyspace could be asked for it.
  const drafting =
    layout === "rows" ? [`packages/layouts/src/index.ts -> ${folderOf(layout)}inspect/index.ts`] : [];
  expect(entries.sort()).toEqual([
    ...drafting,
    `packages/layouts/src/layout-of.ts -> ${folderOf(layout)}index.ts`,
  ]);
});

test("a layout's kind is only ever switched on, where the compiler finds a missing case", () => {
  const kind = `"(?:${LAYOUTS.join("|")})"`;
  const sources = globSync("{apps,packages}/*/src/**/*.{ts,tsx}", { cwd: root }).filter(
    (file) => !file.endsWith(".test.ts"),
  );
  const having = (pattern) => sources.filter((file) => new RegExp(pattern).test(read(file))).sort();
  expect(having(`(?:kind|[lL]ayout) [!=]== ${kind}`)).toEqual([]);
  expect(having(`case ${kind}:`)).toEqual([
    "apps/cli/src/apply/steps.ts",
    "apps/cli/src/describe/keyspace.ts",
    "packages/layouts/src/layout-of.ts",
    "packages/router/src/scatter/divide.ts",
    "packages/sandbox/src/bank/bank.ts",
    "packages/shardmap/src/layout.ts",
    "packages/shardmap/src/rules/change.ts",
    "packages/shardmap/src/validate.ts",
  ]);
});

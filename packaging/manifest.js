import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { manifestOf, parts, root } from "./workspace.js";

function fromCatalog(name) {
  const [, catalog] = /^catalog:\r?\n((?: .*\r?\n)+)/m.exec(
    readFileSync(join(root, "pnpm-workspace.yaml"), "utf8"),
  );
  const entries = catalog.split("\n").map((line) => line.replace(/["']/g, "").trim().split(": "));
  return Object.fromEntries(entries)[name];
}

/** The root's version is the command's, and its dependencies are those of all the parts. */
function derive() {
  // The router's types mention pg's.
  const ranges = { "@types/pg": new Set(["^8"]) };
  for (const [name, range] of parts.flatMap(({ dependencies = {} }) => Object.entries(dependencies))) {
    if (range.startsWith("workspace:")) continue;
    ranges[name] ??= new Set();
    ranges[name].add(range === "catalog:" ? fromCatalog(name) : range);
  }
  // Ranges side by side must all hold.
  const dependencies = Object.keys(ranges)
    .sort()
    .map((name) => [name, [...ranges[name]].join(" ")]);
  return { version: manifestOf("apps/cli").version, dependencies: Object.fromEntries(dependencies) };
}

const manifest = manifestOf(".");
const derived = { ...manifest, ...derive() };
const unreadable = Object.entries(manifest.devDependencies).find(([, range]) =>
  /^(workspace|catalog):/.test(range),
);

if (unreadable) {
  console.error(
    `npm cannot read the range of ${unreadable[0]} in package.json. Move it to tests/package.json.`,
  );
  process.exit(1);
} else if (process.argv.includes("--write")) {
  writeFileSync(join(root, "package.json"), `${JSON.stringify(derived, null, 2)}\n`);
} else if (!isDeepStrictEqual(manifest, derived)) {
  console.error(
    "package.json has other dependencies or another version than its parts. Run `pnpm manifest`.",
  );
  process.exit(1);
}

// Makes dist/, a mirror of the workspace in JavaScript. Every file keeps its place, so that code which
// reads or runs a file beside itself works as it does in a checkout.
import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { manifestOf, parts, root } from "./workspace.js";

const dist = join(root, "dist");
const stage = join(root, ".stage");
const manifest = manifestOf(".");
const LEFT_OUT = /^(\..*|node_modules|test|tsconfig\.json|.*\.(test|config)\.ts|.*\.log)$/;

function filesOf(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true })
    .filter(({ name }) => !LEFT_OUT.test(name))
    .flatMap((entry) => (entry.isDirectory() ? filesOf(join(folder, entry.name)) : join(folder, entry.name)));
}

function place(folder, file) {
  mkdirSync(dirname(join(folder, file)), { recursive: true });
  return join(folder, file);
}

/** Points each string that names a part or a TypeScript file, in an import or not, at the JavaScript. */
function relink(file) {
  return readFileSync(join(root, file), "utf8").replace(
    /"(@reshard\/[\w./-]+|[\w./-]+\.ts)"/g,
    (whole, name) => {
      if (!name.startsWith("@"))
        return existsSync(join(root, dirname(file), name)) ? whole.replace(/ts"$/, 'js"') : whole;
      const part = parts.find((part) => `${name}/`.startsWith(`${part.name}/`));
      if (!part) throw new Error(`${file} names ${name}, which is not in apps/ or packages/`);
      const subpath = `.${name.slice(part.name.length)}`;
      const exports = typeof part.exports === "string" ? { ".": part.exports } : part.exports;
      const path = relative(dirname(file), join(part.folder, exports?.[subpath] ?? subpath));
      return JSON.stringify(`./${path}`.replaceAll("\\", "/").replace(/\.ts$/, ".js"));
    },
  );
}

/** A fresh clone has no compiler, and neither has the clone that npm makes for a global install. */
function findCompiler() {
  const names = ["typescript", "@types/node", ...Object.keys(manifest.dependencies)];
  if (names.every((name) => existsSync(join(root, "node_modules", name)))) return root;
  const all = { ...manifest.dependencies, ...manifest.devDependencies };
  const dependencies = Object.fromEntries(names.map((name) => [name, all[name]]));
  writeFileSync(join(stage, "package.json"), JSON.stringify({ type: "module", dependencies }));
  const flags = ["--global=false", "--dry-run=false", "--ignore-scripts", "--no-audit", "--loglevel=error"];
  execFileSync("npm", ["install", "--prefix", stage, ...flags], { stdio: ["ignore", 2, 2] });
  return stage;
}

function compile(home, files, options) {
  const compilerOptions = { noEmit: false, rootDir: ".", outDir: dist, target: "es2023", ...options };
  const project = {
    extends: "../tsconfig.base.json",
    compilerOptions: { allowImportingTsExtensions: false, ...compilerOptions },
    files,
    include: [],
  };
  writeFileSync(join(stage, "tsconfig.json"), JSON.stringify(project));
  const tsc = join(home, "node_modules/typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "-p", stage], { stdio: ["ignore", 2, 2] });
}

function build() {
  const files = ["migrations", ...parts.map(({ folder }) => folder)].flatMap(filesOf);
  const sources = files.filter((file) => file.endsWith(".ts"));
  for (const file of files) {
    if (file.endsWith(".ts")) writeFileSync(place(stage, file), relink(file));
    // The dashboard's views are compiled when it is bundled, on its first request.
    else if (file.endsWith(".tsx")) writeFileSync(place(dist, file), relink(file));
    else for (const folder of [stage, dist]) copyFileSync(join(root, file), place(folder, file));
  }
  const home = findCompiler();
  compile(home, sources, { noCheck: true });
  const exported = Object.values(manifest.exports).filter((path) => path.startsWith("./dist/"));
  const entries = exported.map((path) => path.replace("./dist/", "").replace(/\.js$/, ".ts"));
  compile(home, entries, { declaration: true, emitDeclarationOnly: true });
}

// npm builds a git dependency with `prepare`, which also runs when a checkout is installed or, after
// `prepack`, packed.
const inCheckout = existsSync(join(root, "node_modules/.pnpm"));
const packing = ["pack", "publish"].includes(process.env.npm_command) && existsSync(dist);
if (process.env.npm_lifecycle_event !== "prepare" || !(inCheckout || packing)) {
  await import("./manifest.js");
  for (const folder of [dist, stage]) rmSync(folder, { recursive: true, force: true });
  try {
    build();
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

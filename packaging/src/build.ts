import { createRequire } from "node:module";
import { join } from "node:path";
import { type BuildOptions, build, type Plugin } from "rolldown";
import manifest from "../../package.json" with { type: "json" };
import { assets } from "./assets.ts";
import { notices } from "./notices.ts";

const root = join(import.meta.dirname, "../..");

/** Libraries try to load these native add-ons, and do without them. */
const OPTIONAL = ["pg-native", "msgpackr-extract"];

function bundle(dir: string, options: BuildOptions): Promise<unknown> {
  return build({
    cwd: root,
    platform: "node",
    transform: { target: `node${manifest.engines.node.replace(">=", "")}` },
    // An import that cannot be resolved is only a warning to rolldown.
    onLog: (level, log, handle) => handle(level === "warn" ? "error" : level, log),
    checks: { eval: false, ineffectiveDynamicImport: false, pluginTimings: false },
    ...options,
    // Not minified, so that a stack trace can be read and each module is marked with its source.
    output: { dir, cleanDir: true, minify: false, comments: false, ...options.output },
  });
}

/** In a clone, the dashboard bundles itself when it is imported. The package gets the result, and no bundler. */
function prebuiltDashboard(used: Set<string>): Plugin {
  const builder = join(root, "apps/dashboard/src/build.ts");
  return {
    name: "prebuilt-dashboard",
    load: {
      filter: { id: builder },
      async handler() {
        const { files, sources }: { files: object; sources: string[] } = await import(builder);
        for (const source of sources) used.add(source);
        return `export const files = ${JSON.stringify(files)};`;
      },
    },
  };
}

/** Makes `reshard.js` in `dir`. It holds every library but libpg-query, which loads WebAssembly from its own folder. */
export async function buildCommand(dir: string): Promise<void> {
  const used = new Set<string>();
  await bundle(dir, {
    input: { reshard: "packaging/src/launcher.ts" },
    external: ["libpg-query", ...OPTIONAL],
    plugins: [prebuiltDashboard(used), assets(root, used), notices(used)],
  });
}

/** zod's package names its CommonJS declarations, which cannot be bundled. Those beside its ES module can. */
const zodDeclarations: Plugin = {
  name: "zod-declarations",
  resolveId: {
    order: "pre",
    handler(source, importer) {
      if (!/^zod(\/|$)/.test(source) || !importer?.endsWith(".d.ts")) return null;
      return createRequire(importer)
        .resolve(source)
        .replace(/\.cjs$/, ".d.ts");
    },
  },
};

/** Makes `router.js` and `shardmap.js` with their types, and leaves out the dependencies of the root's package.json. */
export async function buildLibraries(dir: string): Promise<void> {
  const { dts } = await import("rolldown-plugin-dts");
  await bundle(dir, {
    input: { router: "packages/router/src/index.ts", shardmap: "packages/shardmap/src/index.ts" },
    external: Object.keys(manifest.dependencies),
    plugins: [zodDeclarations, dts({ cwd: root, tsconfig: "tsconfig.libraries.json" }), notices(new Set())],
    output: { comments: true },
  });
}

if (import.meta.main) {
  if (process.argv[2] === "command") await buildCommand(join(root, "dist/command"));
  else await buildLibraries(join(root, "dist/libraries"));
}

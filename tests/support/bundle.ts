import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { CLI, makeScratch } from "@reshard/testkit";
import { build, type Plugin } from "esbuild";

/** Code that reads a file beside itself must still find it, so each module is told where its source lies. */
const keepPlaces: Plugin = {
  name: "keep-places",
  setup(bundler) {
    const ours = String.raw`/(apps|packages)/[^/]+/src/.*\.ts$`;
    const libraries = String.raw`/node_modules/(bullmq/.*/postgres|@fastify/swagger)/.*\.js$`;
    bundler.onLoad({ filter: new RegExp(`${ours}|${libraries}`) }, ({ path }) => {
      const url = JSON.stringify(pathToFileURL(path));
      const contents = readFileSync(path, "utf8")
        .replaceAll("import.meta.url", url)
        .replaceAll("import.meta.filename", JSON.stringify(path))
        .replace(/import\.meta\.dirname|\b__dirname\b/g, JSON.stringify(dirname(path)))
        .replace(/import\.meta\.resolve\((".*?")\)/g, `"file://" + __createRequire(${url}).resolve($1)`);
      return { contents, loader: path.endsWith(".ts") ? "ts" : "js" };
    });
    // These stay outside: one runs a program that lies in its package, and the other loads WebAssembly.
    bundler.onResolve({ filter: /^(esbuild|libpg-query)$/ }, ({ path, importer }) => ({
      path: createRequire(importer).resolve(path),
      external: true,
    }));
  },
};

/**
 * Bundles the `reshard` command for the fleets of one run. They start it hundreds of times, and half of each start
 * would go on finding and linking its modules.
 */
export default async function setup(): Promise<() => PromiseLike<void>> {
  const scratch = makeScratch("bundle");
  await build({
    entryPoints: [CLI],
    outdir: scratch.path,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    banner: {
      js: `import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);`,
    },
    plugins: [keepPlaces],
    logLevel: "error",
  });
  process.env.RESHARD_TEST_BUNDLE = join(scratch.path, "main.mjs");
  return () => scratch[Symbol.asyncDispose]();
}

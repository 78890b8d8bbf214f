import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";

const source = join(import.meta.dirname, "../../../dashboard/src");

/** The page's files by name. They are made in memory, as an installed package may be read-only. */
export async function bundle(): Promise<Map<string, string>> {
  const esbuild = await import("esbuild");
  try {
    const { outputFiles } = await esbuild.build({
      absWorkingDir: source,
      entryPoints: ["main.tsx", "styles/style.css"],
      outdir: "out",
      write: false,
      bundle: true,
      minify: true,
      format: "esm",
      logLevel: "silent",
      // Else the tsconfig.json of a project that has installed reshard would count.
      tsconfigRaw: {},
      jsx: "automatic",
      jsxImportSource: "preact",
    });
    const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
    for (const name of ["index.html", "icon.svg"])
      files.set(name, await readFile(join(source, name), "utf8"));
    return files;
  } finally {
    await esbuild.stop();
  }
}

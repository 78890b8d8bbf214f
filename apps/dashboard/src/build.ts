// Importing this module bundles the dashboard, so a clone serves its current source. In the npm package, the build
// replaces the module with its result.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const pathOf = (specifier: string) => fileURLToPath(import.meta.resolve(specifier));
const read = (specifier: string) => readFileSync(pathOf(specifier), "utf8");

const STYLES = [
  "uplot/dist/uPlot.min.css",
  ...["colours", "page", "controls", "data", "map"].map((name) => `./styles/${name}.css`),
];

const { output } = await build({
  input: pathOf("./main.tsx"),
  tsconfig: pathOf("../tsconfig.json"),
  write: false,
  output: { minify: true, codeSplitting: false },
});

export const files = {
  "index.html": read("./index.html"),
  "icon.svg": read("./icon.svg"),
  "main.js": output[0].code,
  "style.css": STYLES.map(read).join("\n"),
};

/** The modules in `main.js`, for the licence notices. */
export const sources = output[0].moduleIds;

// Writes each TypeScript example of the installed manual into a file of its own, for tsc to check.
import assert from "node:assert/strict";
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";

// The examples in testing.md are of the test kit, which does not ship.
const pages = globSync("node_modules/reshard/{docs/*,README}.md").filter(
  (page) => basename(page) !== "testing.md",
);
const examples = pages.flatMap((page) =>
  [...readFileSync(page, "utf8").matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => ({
    name: `${basename(page, ".md")}-${index + 1}`,
    code,
  })),
);
assert(examples.some(({ name }) => name === "router-1"));

mkdirSync("examples");
for (const { name, code } of examples) writeFileSync(`examples/${name}.ts`, `${code}\nexport {};\n`);
console.log(`The manual has ${examples.length} examples.`);

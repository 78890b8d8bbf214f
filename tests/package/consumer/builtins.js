// Fails if any chunk of the package imports, from one of Node's own modules, a name that this Node lacks.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";

const dist = "node_modules/reshard/dist";
for (const file of readdirSync(dist, { recursive: true }).filter((name) => /^\w+\/[^/]+\.js$/.test(name))) {
  const imports = readFileSync(`${dist}/${file}`, "utf8").matchAll(
    /^import (?:\w+, )?\{ (.*) \} from "([^.].*)";$/gm,
  );
  for (const [, names, specifier] of imports) {
    if (!specifier.startsWith("node:") && !isBuiltin(specifier)) continue;
    const builtin = await import(specifier);
    for (const [name] of names.split(", ").map((binding) => binding.split(" as ")))
      assert(
        name in builtin,
        `${file} imports ${name} from ${specifier}, which Node ${process.version} lacks`,
      );
  }
}

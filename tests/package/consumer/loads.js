// Fails if importing the libraries loads any of the server, or if the test kit or a bundler was shipped.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { registerHooks } from "node:module";

const loaded = [];
registerHooks({
  load(url, context, next) {
    if (url.startsWith("file:")) loaded.push(url);
    return next(url, context);
  },
});
const router = await import("reshard/router");
const shardmap = await import("reshard/shardmap");
assert.equal(router.ReshardError, shardmap.ReshardError);

const ALLOWED =
  /\/node_modules\/(reshard\/dist\/libraries|pg|pg-[a-z0-9-]+|pgpass|postgres-\w+|split2|xtend)\//;
assert.deepEqual(
  loaded.filter((url) => !ALLOWED.test(url)),
  [],
);

/** The packages whose code is in a bundle. rolldown marks where each module begins. */
function partsOf(folder) {
  const code = globSync(`node_modules/reshard/dist/${folder}/*.js`).map((file) => readFileSync(file, "utf8"));
  const marks = code
    .join("\n")
    .matchAll(/^\/\/ (?:.*node_modules\/((?:@[^/]+\/)?[^/]+)|\w+\/(\w+)\/src)\//gm);
  return new Set(marks.map(([, library, own]) => library ?? `@reshard/${own}`));
}
const libraries = [...partsOf("libraries")];
assert.deepEqual(
  libraries.filter((name) => name.startsWith("@reshard/")).sort(),
  ["contract", "postgres", "router", "shardmap"].map((name) => `@reshard/${name}`),
);
assert.deepEqual(
  libraries.filter((name) => /fastify|bullmq|ioredis|drizzle|commander|pino|libpg/.test(name)),
  [],
);

const command = partsOf("command");
assert(command.has("@reshard/worker") && command.has("fastify"));
for (const name of ["@reshard/testkit", "rolldown"]) assert(!command.has(name), `${name} is shipped`);

const notices = readFileSync("node_modules/reshard/dist/command/THIRD-PARTY-NOTICES.txt", "utf8");
for (const name of [...command, "preact", "swagger-ui-dist"])
  assert(name.startsWith("@reshard/") || notices.includes(`${name} `), `${name} has no licence notice`);

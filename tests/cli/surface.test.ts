import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, startFleet } from "@reshard/testkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { nameOf } from "../../apps/cli/src/confirm.ts";
import { createProgram } from "../../apps/cli/src/program.ts";

/** The routes that no example asks for, and why not. */
const OTHERWISE = {
  "GET /health": "the same as /health/ready",
  "GET /health/live": "for a supervisor; `api status` shows more",
  "GET /moves/{id}/stream": "`move watch` and `move events` show the same",
  "PUT /sidecars/{id}": "`pgbouncer run` calls it",
};
const RUN_FOR_LONG = /^(demo|sandbox|serve|worker|pgbouncer run)\b/;

const leavesOf = (command) => (command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command]);
const leaves = leavesOf(await createProgram()).filter((leaf) => nameOf(leaf) !== "reshard pgbouncer guard");

function examplesOf(leaf) {
  let help = "";
  leaf.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return [...help.matchAll(/^ {2}reshard (.*)$/gm)].map(([, line]) => line);
}
const takesYes = (leaf) => leaf.options.some(({ long }) => long === "--yes");

/** Runs a command line here, against a stand-in that notes each request and refuses most. */
async function requestsOf(line) {
  const requests = [];
  vi.stubGlobal("fetch", async (url, { method }) => {
    const { pathname } = new URL(url);
    requests.push(`${method} ${pathname}`);
    if (line.startsWith("keyspace update") && method === "GET")
      return Response.json({ routing: { kind: "hash", hash: "fnv1a", shards: 2 } });
    return Response.json({ code: "noted", message: "noted", hint: "noted" }, { status: 422 });
  });
  const words = line.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ""));
  const program = await createProgram(words);
  if (RUN_FOR_LONG.test(line)) for (const leaf of leavesOf(program)) leaf.action(() => {});
  const error = await program.parseAsync(words, { from: "user" }).then(
    () => undefined,
    ({ code }) => code,
  );
  vi.unstubAllGlobals();
  return { requests, error };
}

function asInTheExamples() {
  const [folder, before] = [makeScratch("examples"), process.cwd()];
  process.chdir(folder.path);
  onTestFinished(async () => {
    process.chdir(before);
    vi.unstubAllEnvs();
    await folder[Symbol.asyncDispose]();
  });
  mkdirSync("db/migrations", { recursive: true });
  for (const file of ["schema.sql", "db/migrations/1.sql", "tenants.txt"]) writeFileSync(file, "select 1");
  writeFileSync(
    "keyspace.yaml",
    "{name: app, layout: {kind: schemas, pattern: s%d}, routing: {kind: hash, hash: fnv1a, shards: 2}}",
  );
  writeFileSync("cluster.yaml", "nodes: []");
  for (const name of ["RESHARD_TOKEN", "PG1_URL", "SECRET"]) vi.stubEnv(name, "set");
}

test("every command has an example in its help, and a line in the manual", () => {
  const manual = readFileSync(join(import.meta.dirname, "../../docs/cli.md"), "utf8").split("\n");
  expect(leaves.length).toBeGreaterThan(80);
  for (const leaf of leaves) {
    const [, noun, verb = ""] = nameOf(leaf).split(" ");
    expect(examplesOf(leaf), nameOf(leaf)).not.toEqual([]);
    const rows = manual.filter((line) => new RegExp(`^\\| \`${noun}[ \`]`).test(line));
    expect(rows.join(), nameOf(leaf)).toMatch(new RegExp(`[ \`]${verb || noun}[ \`]`));
  }
});

test("every example is accepted, and together they ask for every route of the API", async () => {
  await using fleet = await startFleet({ worker: false, nodes: 0 });
  const { paths } = await fleet.must("GET", "/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  asInTheExamples();

  const asked = new Set();
  for (const leaf of leaves) {
    for (const line of examplesOf(leaf)) {
      const { requests, error = "noted" } = await requestsOf(takesYes(leaf) ? `${line} --yes` : line);
      expect(error, line).toBe("noted");
      for (const request of requests) {
        const route = routes.find((one) => new RegExp(`^${one.replace(/\{\w+\}/g, "[^/]+")}$`).test(request));
        expect(route, request).toBeDefined();
        asked.add(route);
      }
    }
  }
  // The dashboard's own routes give points for its plots.
  const unasked = routes.filter((route) => !asked.has(route) && !route.startsWith("GET /dashboard/"));
  expect(unasked.sort()).toEqual(Object.keys(OTHERWISE).sort());
});

test("with no terminal and no --yes, a destructive verb sends nothing", async () => {
  asInTheExamples();
  const destructive = leaves.filter((leaf) => /^(cleanup|cancel|rollback|remove|claim)$/.test(leaf.name()));
  const lines = [
    ...destructive.flatMap(examplesOf),
    "doctor --fix",
    "node set pg1 --url-env PG1_URL --force",
  ];
  expect(lines.length).toBeGreaterThan(12);
  for (const line of lines)
    expect(await requestsOf(line), line).toEqual({ requests: [], error: "confirmation-needed" });
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { makeScratch, startDeployment, startPostgres, withSession } from "@reshard/sandbox";
import { exitOnSignals, program, quoteForShell } from "./shell.ts";

const DATABASES = ["pg1", "pg2", "pg3"];

/** Lets the folder's programs use `reshard`, `node` and `reshard/router` as if all were installed there. */
function install(folder: string): string {
  const [bin, library] = [join(folder, "node_modules/.bin"), join(folder, "node_modules/reshard")];
  for (const made of [bin, library]) mkdirSync(made, { recursive: true });
  const programs = { reshard: [process.execPath, program], node: [process.execPath] };
  for (const [name, words] of Object.entries(programs))
    writeFileSync(join(bin, name), `#!/bin/sh\nexec ${words.map(quoteForShell).join(" ")} "$@"\n`, {
      mode: 0o755,
    });
  const manifest = { type: "module", exports: { "./router": "./router.js" } };
  writeFileSync(join(library, "package.json"), JSON.stringify(manifest));
  const router = JSON.stringify(import.meta.resolve("@reshard/router"));
  writeFileSync(join(library, "router.js"), `export * from ${router};\n`);
  return bin;
}

/** A shell with empty databases and an orchestrator of its own, all of which end with it. */
export async function sandbox(): Promise<void> {
  exitOnSignals();
  console.error("Starting PostgreSQL and reshard…");
  await using server = await startPostgres();
  await withSession(server.url, async (client) => {
    for (const name of DATABASES) await client.query(`create database ${name}`);
  });
  await using fleet = await startDeployment(program, server, []);
  await using home = makeScratch("sandbox");
  const { hostname, port, username, password } = new URL(server.url);
  // The user's own settings would lead psql, or a command of reshard, out of the sandbox.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(PG|RESHARD_)/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    ...fleet.env,
    RESHARD_URL: fleet.url,
    ...{ PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password },
    PATH: [install(home.path), server.bin, process.env.PATH].join(delimiter),
    PS1: "sandbox$ ",
    HISTFILE: join(home.path, ".history"),
  };
  console.error(`PostgreSQL ${server.major} has the empty databases ${DATABASES.join(", ")}.
The orchestrator is at ${fleet.url}.
In this shell, reshard and psql lead to them.
\`exit\` stops it all, and deletes the data and this folder.`);
  const shell = spawn("bash", ["--norc"], { cwd: home.path, env, stdio: "inherit" });
  const [code] = await once(shell, "exit");
  process.exitCode = code ?? 1;
}

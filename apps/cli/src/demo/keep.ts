import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type LocalDeployment, makeScratch } from "@reshard/sandbox";
import { heading } from "./report.ts";
import { program, quoteForShell } from "./shell.ts";

/** In a checkout the command runs from its source. Without -s, pnpm would write to standard output too. */
const RESHARD = program.endsWith(".ts") ? "npx -y pnpm@10.34.11 -s reshard" : "reshard";

function service(name: string, url: string): string {
  const { hostname, port, pathname, username, password } = new URL(url);
  return `[${name}]\nhost=${hostname}\nport=${port}\ndbname=${pathname.slice(1)}\nuser=${username}\npassword=${password}\n`;
}

/** Prints how to go on by hand, and stays until the orchestrator ends. The passwords go into a private file. */
export async function keepRunning(fleet: LocalDeployment, keyspace: string): Promise<void> {
  await using scratch = makeScratch("demo");
  const services = join(scratch.path, "pg_service.conf");
  const databases = [...fleet.nodes, { name: "control", url: fleet.env.RESHARD_DATABASE_URL }];
  writeFileSync(services, databases.map(({ name, url }) => service(name, url)).join("\n"), { mode: 0o600 });

  heading("Everything is still running. In another terminal:");
  console.log(`
  export RESHARD_URL=${fleet.url}
  export RESHARD_TOKEN=${fleet.token}
  export PGSERVICEFILE=${quoteForShell(services)}

  ${RESHARD} move list
  ${RESHARD} move start ${keyspace} --shards 0 --to pg1 --watch
  psql service=pg3 -c 'table ${keyspace}_1.transfers limit 5'

The dashboard is at ${fleet.url}/dashboard/ and takes the token above.

Ctrl-C stops it all and deletes the data.`);
  await fleet.orchestrator.exited;
}

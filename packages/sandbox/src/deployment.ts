import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { ApiClient } from "@reshard/contract/client";
import type pg from "pg";
import { type PostgresServer, withSession } from "./postgres.ts";
import { type Child, startChild } from "./processes/child.ts";
import { makeScratch } from "./processes/scratch.ts";

export interface DeployedNode {
  name: string;
  /** The superuser's URL. */
  url: string;
  /** Its database's name, which no other node's has. */
  database: string;
  query<Row extends pg.QueryResultRow>(sql: string, values?: unknown[]): Promise<Row[]>;
}

/** A running reshard and its nodes, as a workload needs to know them. */
export interface Deployment {
  readonly url: string;
  token: string;
  readToken: string;
  nodes: DeployedNode[];
  node(name: string): DeployedNode;
}

export interface LocalDeployment extends Deployment, AsyncDisposable {
  orchestrator: Child;
  /** The settings of its services. */
  env: ReturnType<typeof newSecrets> & { RESHARD_DATABASE_URL: string };
}

export function newSecrets() {
  const secret = (bytes: number) => randomBytes(bytes).toString("hex");
  return { RESHARD_TOKEN: secret(24), RESHARD_READ_TOKEN: secret(24), RESHARD_SECRET_KEY: secret(32) };
}

/** Returns the URL of a `reshard serve` process. */
export async function waitUntilListening(service: Child): Promise<string> {
  const [line] = await service.waitForLog(/^.*"msg":"listening".*\n/m);
  return JSON.parse(line).url;
}

async function createDatabase(server: PostgresServer, name: string): Promise<DeployedNode> {
  await withSession(server.url, (client) => client.query(`create database ${name}`));
  const url = new URL(name, server.url).href;
  const query: DeployedNode["query"] = (sql, values) =>
    withSession(url, async (client) => (await client.query(sql, values)).rows);
  return { name, url, database: name, query };
}

/** Starts `program serve` with a control database on `control`, and registers pg1, pg2 and so on, one on each of `servers`. */
export async function startDeployment(
  program: string,
  control: PostgresServer,
  servers: PostgresServer[],
): Promise<LocalDeployment> {
  await using stack = new AsyncDisposableStack();
  const { path } = stack.use(makeScratch("deployment"));
  const env = {
    ...newSecrets(),
    RESHARD_DATABASE_URL: (await createDatabase(control, "control")).url,
    RESHARD_PG_DUMP: join(control.bin, "pg_dump"),
  };
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("RESHARD_"));
  const orchestrator = await startChild(process.execPath, [program, "serve", "--port", "0"], {
    cwd: path,
    env: { ...Object.fromEntries(inherited), ...env },
    logFile: join(path, "log"),
  });
  stack.defer(async () => void (await orchestrator.stop("SIGKILL")));

  const access = { url: await waitUntilListening(orchestrator), token: env.RESHARD_TOKEN };
  const nodes = await Promise.all(servers.map((server, index) => createDatabase(server, `pg${index + 1}`)));
  for (const { name, url } of nodes) await new ApiClient(access).call("POST /nodes", { body: { name, url } });

  const owned = stack.move();
  return {
    ...access,
    readToken: env.RESHARD_READ_TOKEN,
    env,
    orchestrator,
    nodes,
    node: (name) => nodes.find((node) => node.name === name) as DeployedNode,
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

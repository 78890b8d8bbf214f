import { renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type Child, makeScratch, newSecrets } from "@reshard/sandbox";
import { findClient } from "../programs.ts";
import { createDatabase, type Database, type Server } from "../servers/database.ts";
import { sharedNodes, takeRedis } from "../servers/shared.ts";
import {
  type Api,
  createApi,
  describeMove,
  type Json,
  type MoveCondition,
  must,
  waitForMove,
} from "./api.ts";
import { createNode, type FleetNode, type NodeOptions, registration } from "./node.ts";
import { type Orchestrator, type OrchestratorOptions, Services, type WorkerOptions } from "./services.ts";

export interface FleetOptions {
  /** How many nodes to make on the shared servers (2), or the server for each. */
  nodes?: number | Server[];
  /** The server for the control database. */
  control?: Server;
  queue?: "postgres" | "redis";
  /** Whether a worker runs inside the orchestrator (true). */
  worker?: boolean;
  env?: NodeJS.ProcessEnv;
  /** The `main.ts` of another version of reshard, for the first orchestrator only. */
  cli?: string;
}

export interface Fleet extends AsyncDisposable {
  /** The newest orchestrator that is running, which `url` and `api` speak to. */
  readonly orchestrator: Orchestrator;
  readonly url: string;
  token: string;
  readToken: string;
  /** The settings of the fleet's services. */
  env: NodeJS.ProcessEnv;
  control: Database;
  nodes: FleetNode[];
  node(name: string): FleetNode;
  /** Makes and registers a fresh database, named pg1, pg2 and so on. */
  addNode(options?: NodeOptions): Promise<FleetNode>;
  /** Drops the node's database, and unregisters it unless reshard refuses because it holds shards. */
  removeNode(node: FleetNode): Promise<void>;
  api: Api;
  /** Like `api`, but returns the body and throws unless the request succeeded. */
  must(method: string, path: string, body?: unknown): Promise<Json>;
  waitForMove(id: string, wanted: MoveCondition, options?: { timeoutMs?: number }): Promise<Json>;
  /** The move, its events and the last lines of each log. */
  describeMove(id: string): Promise<string>;
  startOrchestrator(options?: OrchestratorOptions): Promise<Orchestrator>;
  startWorker(options?: WorkerOptions): Promise<Child>;
  /** Runs the `reshard` command against the fleet. */
  cli(...args: string[]): Promise<{ code: number | null; output: string }>;
  logs(): string;
}

/** A link that always leads to a pg_dump as new as the newest node, as nodes join while the services run. */
function pgDumpLink(folder: string) {
  const path = join(folder, "pg_dump");
  let newest = 0;
  async function cover(major: number) {
    const program = await findClient("pg_dump", major);
    if (major <= newest) return;
    newest = major;
    symlinkSync(program, `${path}.next`);
    renameSync(`${path}.next`, path);
  }
  return { path, cover };
}

/** Fresh databases and a real `reshard serve` process that knows them. */
export async function startFleet(options: FleetOptions = {}): Promise<Fleet> {
  await using stack = new AsyncDisposableStack();
  const { path: folder } = stack.use(makeScratch("fleet"));
  const control = stack.use(await createDatabase(options.control));
  const redis = options.queue === "redis" ? stack.use(await takeRedis()) : undefined;
  const databases = stack.use(new AsyncDisposableStack());
  const pgDump = pgDumpLink(folder);
  await pgDump.cover(15);

  const secrets = newSecrets();
  const { RESHARD_TOKEN: token, RESHARD_READ_TOKEN: readToken } = secrets;
  const env = {
    RESHARD_DATABASE_URL: control.url,
    ...secrets,
    RESHARD_PG_DUMP: pgDump.path,
    ...(redis && { RESHARD_REDIS_URL: redis.url }),
    ...options.env,
  };
  const services = stack.use(new Services(folder, env));
  const orchestrators: Orchestrator[] = [];
  const api = createApi(() => fleet.url, token);
  let nodesMade = 0;

  const fleet: Omit<Fleet, typeof Symbol.asyncDispose> = {
    get orchestrator() {
      return (orchestrators.findLast(({ running }) => running) ?? orchestrators.at(-1)) as Orchestrator;
    },
    get url() {
      return fleet.orchestrator.url;
    },
    token,
    readToken,
    env,
    control,
    nodes: [],
    node(name) {
      const node = fleet.nodes.find((candidate) => candidate.name === name);
      if (!node) throw new Error(`The fleet has no node ${name}`);
      return node;
    },
    async addNode(nodeOptions = {}) {
      const turn = nodesMade++;
      const server = nodeOptions.server ?? (sharedNodes()[turn % sharedNodes().length] as string);
      const node = databases.use(await createNode(nodeOptions.name ?? `pg${turn + 1}`, server, nodeOptions));
      await pgDump.cover(node.major);
      await fleet.must("POST", "/nodes", registration(node));
      fleet.nodes.push(node);
      return node;
    },
    async removeNode(node) {
      await api("DELETE", `/nodes/${node.name}`);
      fleet.nodes = fleet.nodes.filter((other) => other !== node);
      await node[Symbol.asyncDispose]();
    },
    api,
    must: (method, path, body) => must(api, method, path, body),
    waitForMove: (id, wanted, { timeoutMs } = {}) =>
      waitForMove(api, id, wanted, timeoutMs).catch(async (error: Error) => {
        throw new Error(`${error.message}\n${await fleet.describeMove(id)}`);
      }),
    describeMove: async (id) => `${await describeMove(api, id)}\n${services.logs(30)}`,
    async startOrchestrator(own) {
      const orchestrator = await services.startOrchestrator({ worker: options.worker, ...own });
      orchestrators.push(orchestrator);
      return orchestrator;
    },
    startWorker: (own = {}) => services.startWorker(own),
    async cli(...args) {
      const child = await services.start(args, { env: { RESHARD_URL: fleet.url } });
      return { code: (await child.exited).code, output: child.logs() };
    },
    logs: () => services.logs(),
  };

  await fleet.startOrchestrator({ cli: options.cli });
  const { nodes = 2 } = options;
  for (const server of typeof nodes === "number" ? Array<undefined>(nodes) : nodes)
    await fleet.addNode({ server });

  const owned = stack.move();
  return Object.assign(fleet, { [Symbol.asyncDispose]: () => owned.disposeAsync() });
}

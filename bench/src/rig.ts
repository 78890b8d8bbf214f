import { readFileSync } from "node:fs";
import {
  type Database,
  type Fleet,
  type FleetNode,
  type NodeOptions,
  type PostgresServer,
  startFleet,
  startPostgres,
} from "@reshard/testkit";
import type { Dataset } from "./data.ts";

/** A source, a target and a control server with PostgreSQL's defaults, fsync on, and `reshard serve`. */
export interface Rig extends AsyncDisposable {
  fleet: Fleet;
  source: PostgresServer;
  target: PostgresServer;
  control: PostgresServer;
  runs: number;
}

export async function startRig(major: number, runs: number): Promise<Rig> {
  await using stack = new AsyncDisposableStack();
  // No run should meet a checkpoint that another's writes brought on.
  const settings = { max_wal_size: "20GB", checkpoint_timeout: "1h", wal_retrieve_retry_interval: "10ms" };
  const start = async () => stack.use(await startPostgres({ major, settings }));
  const [source, target, control] = [await start(), await start(), await start()];
  const fleet = stack.use(await startFleet({ nodes: 0, control }));
  const owned = stack.move();
  return { fleet, source, target, control, runs, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

export async function create(database: Database, schema: string, steps: string[]): Promise<void> {
  const client = await database.connect();
  await client.query(
    `create schema if not exists ${schema}; set search_path = ${schema}; set synchronous_commit = off`,
  );
  for (const step of steps) await client.query(step);
  await client.end();
}

/** A source node with the dataset in each of the schemas. */
export async function loadSource(
  rig: Rig,
  dataset: Dataset,
  schemas = ["shard"],
  options: NodeOptions = {},
): Promise<FleetNode> {
  const node = await rig.fleet.addNode({ server: rig.source, ...options });
  for (const schema of schemas)
    await create(node, schema, [dataset.tables, dataset.rows, dataset.keys, dataset.indexes]);
  await node.query("vacuum analyze");
  return node;
}

export async function registerSchemas({ fleet }: Rig, node: FleetNode, names = ["shard"]): Promise<void> {
  const routing = { kind: "hash", shards: names.length };
  await fleet.must("POST", "/keyspaces", {
    name: node.name,
    nodes: [node.name],
    layout: { kind: "schemas", names },
    routing,
  });
}

export async function discard({ fleet }: Rig, node: FleetNode): Promise<void> {
  await fleet.api("DELETE", `/keyspaces/${node.name}?force=true`);
  await fleet.removeNode(node);
}

/** Leaves nothing of an earlier run to be written during the next. */
export async function settle(...databases: Database[]): Promise<void> {
  for (const database of databases) await database.query("checkpoint");
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Runs `use` with a fresh, registered target. */
export async function withTarget<T>(
  rig: Rig,
  use: (target: FleetNode) => Promise<T>,
  options: NodeOptions = {},
): Promise<T> {
  const target = await rig.fleet.addNode({ server: rig.target, ...options });
  const result = await use(target);
  await rig.fleet.removeNode(target);
  return result;
}

/** Leaves all moves to a new `reshard worker`, as a process's peak of memory cannot be reset. */
export async function startLoneWorker({ fleet }: Rig) {
  const restart = (worker: boolean) =>
    fleet.orchestrator.stop().then(() => fleet.startOrchestrator({ worker }));
  await restart(false);
  const worker = await fleet.startWorker();
  return {
    pid: worker.pid,
    peakMegabytes: () =>
      Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${worker.pid}/status`, "utf8"))?.[1]) / 1024,
    async [Symbol.asyncDispose]() {
      await worker.stop();
      await restart(true);
    },
  };
}

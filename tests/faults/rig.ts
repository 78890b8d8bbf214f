import {
  type BankOptions,
  createBank,
  type FaultyProxy,
  type PostgresOptions,
  type PostgresServer,
  startFleet,
  startProxy,
  startRedis,
  startSeveral,
  startWorkload,
} from "@reshard/testkit";
import pg from "pg";
import { Crew } from "./crew.ts";

export const PAUSE_BUDGET_MS = 500;
export const MOVING_SHARDS = [0, 2];

export interface RigOptions {
  queue?: "postgres" | "redis";
  bank?: BankOptions;
  /** Of the servers, which by default sync to disk. */
  settings?: PostgresOptions["settings"];
}

/** A server, and the proxy through which reshard reaches it. The workload connects directly. */
export interface Site {
  server: PostgresServer;
  proxy: FaultyProxy;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** Three servers, an orchestrator, two workers, and a bank under load. */
export async function startRig(options: RigOptions) {
  await using stack = new AsyncDisposableStack();
  const sites: Site[] = [];
  for (const server of await startSeveral(stack, 3, { settings: options.settings }))
    sites.push({ server, proxy: stack.use(await startProxy(server)) });
  const [pg1, pg2, control] = sites as [Site, Site, Site];
  const redis = options.queue === "redis" ? stack.use(await startRedis()) : undefined;

  const env = redis && { RESHARD_REDIS_URL: redis.url };
  const fleet = stack.use(await startFleet({ nodes: 0, control: control.proxy, worker: false, env }));
  for (const { server, proxy } of [pg1, pg2]) {
    const node = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
    await node.query("create role teller");
  }
  const records = new pg.Pool({
    connectionString: control.server.url.replace(/postgres$/, fleet.control.database),
  });
  records.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  stack.defer(() => records.end());

  const bank = await createBank(fleet, { ...options.bank, shards: 3 });
  for (const { schema } of bank.shards)
    await fleet.node("pg1").query(`grant usage, create on schema ${schema} to teller`);
  const crew = new Crew(fleet, records);
  await Promise.all([crew.hire(), crew.hire()]);
  const clients = stack.use(new AsyncDisposableStack());
  const { advance } = clients.use(await startWorkload(bank, { paceMs: 30 }));
  // Those take the shards in turn, so a gap in one shard's writes would include their time at the others.
  for (const shard of MOVING_SHARDS)
    clients.use(await startWorkload(bank, { routed: 0, direct: 1, shards: [shard], paceMs: 15 }));
  stack.defer(() => {
    for (const { proxy } of sites) proxy.heal();
  });

  const owned = stack.move();
  return {
    fleet,
    bank,
    workload: { advance, stop: () => clients.disposeAsync() },
    crew,
    redis,
    control,
    nodes: { pg1, pg2 } as Record<string, Site>,
    /** The control database, past the proxy. */
    records,
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

import {
  type BankOptions,
  createBank,
  type PostgresOptions,
  startFleet,
  startProxy,
  startRedis,
  startSeveral,
  startWorkload,
} from "@reshard/testkit";
import pg from "pg";
import { Crew } from "./crew.ts";
import { Ddl, ROLES } from "./ddl.ts";
import { Host } from "./host.ts";
import { References } from "./references.ts";
import { DirectoryRules, HashRules, type Rules } from "./rules.ts";
import { BANK_SHARDS, MOVING_SHARDS } from "./sizes.ts";

export interface RigOptions {
  queue?: "postgres" | "redis";
  bank?: BankOptions;
  /** Of the servers, which by default sync to disk. */
  settings?: PostgresOptions["settings"];
}

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** Three servers, an orchestrator, two workers, and a bank under load. */
export async function startRig(options: RigOptions) {
  await using stack = new AsyncDisposableStack();
  const { settings } = options;
  const servers = stack.use(new AsyncDisposableStack());
  const hosts: Host[] = [];
  for (const server of await startSeveral(servers, 3, { settings }))
    hosts.push(new Host(server, stack.use(await startProxy(server)), servers, settings));
  const [pg1, pg2, control] = hosts as [Host, Host, Host];
  const redis = options.queue === "redis" ? stack.use(await startRedis()) : undefined;

  const env = redis && { RESHARD_REDIS_URL: redis.url };
  const fleet = stack.use(await startFleet({ nodes: 0, control: control.proxy, worker: false, env }));
  for (const { server, proxy } of [pg1, pg2]) {
    const node = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
    await node.query(ROLES);
  }
  const records = new pg.Pool({
    connectionString: control.server.url.replace(/postgres$/, fleet.control.database),
  });
  records.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  stack.defer(() => records.end());

  const bank = await createBank(fleet, { ...options.bank, shards: BANK_SHARDS });
  for (const { schema } of bank.shards)
    await fleet.node("pg1").query(`grant usage, create on schema ${schema} to teller`);
  const ddl = stack.use(new Ddl(bank));
  const rules: Rules = bank.layout === "rows" ? new HashRules(bank) : new DirectoryRules(bank);
  const crew = new Crew(fleet, records);
  await Promise.all([crew.hire(), crew.hire(), rules.setUp().then(() => ddl.setUp())]);
  const startClients = () => startWorkload(bank, { paceMs: 45 });
  let steady = await startClients();
  stack.defer(() => steady.stop());
  /**
   * Adds a quick client for each moving shard. The others take the shards in turn, so a gap in one shard's writes
   * would include their time at the other shards. These do not always run, as every later move has to copy their rows.
   */
  async function intensify(): Promise<AsyncDisposable> {
    await using clients = new AsyncDisposableStack();
    for (const shard of MOVING_SHARDS)
      clients.use(await startWorkload(bank, { routed: 0, direct: 1, shards: [shard], paceMs: 15 }));
    return clients.move();
  }
  stack.defer(() => {
    for (const { proxy } of hosts) proxy.heal();
  });

  const owned = stack.move();
  return {
    fleet,
    bank,
    workload: {
      advance: (writes: number) => steady.advance(writes),
      intensify,
      stop: () => steady.stop(),
      async restart() {
        steady = await startClients();
        await steady.advance(1);
      },
    },
    ddl,
    rules,
    references: bank.layout === "rows" ? new References(bank) : undefined,
    crew,
    redis,
    control,
    nodes: { pg1, pg2 } as Record<string, Host>,
    /** The control database, past the proxy. */
    records,
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

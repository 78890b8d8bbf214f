import { setTimeout as sleep } from "node:timers/promises";
import type { createRouter } from "@reshard/router";
import { until } from "../until.ts";
import type { Bank, BankShard } from "./bank.ts";
import { directly, type Isolation, type Transport, throughRouter } from "./clients.ts";
import { write } from "./write.ts";

export interface WorkloadOptions {
  /** How many clients use the router (2), and how many go straight to the nodes (2). */
  routed?: number;
  direct?: number;
  /** The clients of each kind take these in turn. By default both. */
  isolation?: Isolation[];
  /** A client's delay between writes (5). With 0 it runs flat out. */
  paceMs?: number;
  /** The shards to write to. By default all. */
  shards?: number[];
  /** How long a client looks for a shard's owner (30 s). */
  deadlineMs?: number;
  /** That of another version of the router. */
  createRouter?: typeof createRouter;
}

export interface Workload extends AsyncDisposable {
  /** Waits until each shard has acknowledged this many more writes. */
  advance(writes?: number): Promise<void>;
  /** Lets the writes under way end. */
  stop(): Promise<void>;
}

const BACKOFF_MS = 25;

/** Clients that make transfers and appends until stopped, and record each outcome in the bank's journal. */
export async function startWorkload(bank: Bank, options: WorkloadOptions = {}): Promise<Workload> {
  const { routed = 2, direct = 2, paceMs = 5, deadlineMs = 30_000 } = options;
  const { isolation: levels = ["read committed", "serializable"] } = options;
  const shards = bank.shards.filter(({ id }) => options.shards?.includes(id) ?? true);
  let running = true;

  async function runClient(kind: string, transport: Transport, index: number) {
    const client = bank.journal.nameClient(kind);
    const isolation = levels[index % levels.length] as Isolation;
    for (let number = 0; running; number++) {
      const { outcome } = await write(bank, transport, {
        name: `${client}:${number}`,
        shard: shards[(number + index) % shards.length] as BankShard,
        table: Math.floor(number / shards.length) % 2 === 0 ? "transfers" : "appends",
        isolation,
      });
      const delayMs = outcome === "acknowledged" ? paceMs : BACKOFF_MS;
      if (delayMs > 0) await sleep(delayMs);
    }
  }

  await using stack = new AsyncDisposableStack();
  for (const [kind, count, open] of [
    ["routed", routed, () => throughRouter(bank, deadlineMs, options.createRouter)],
    ["direct", direct, () => directly(bank, deadlineMs)],
  ] as const) {
    if (count === 0) continue;
    const transport = stack.use(await open());
    const clients = Array.from({ length: count }, (_, index) => runClient(kind, transport, index));
    stack.defer(async () => {
      running = false;
      await Promise.all(clients);
    });
  }

  const owned = stack.move();
  const stop = () => owned.disposeAsync();
  return {
    async advance(writes = 10) {
      const start = bank.journal.writes.length;
      const acknowledged = (id: number) =>
        bank.journal.writes
          .slice(start)
          .filter(({ shard, outcome }) => shard === id && outcome === "acknowledged");
      await until(() => shards.every(({ id }) => acknowledged(id).length >= writes), {
        what: `${writes} more writes to each shard`,
      }).catch((error: Error) => {
        throw new Error(`${error.message}. The clients' errors: ${JSON.stringify(bank.journal.errors())}`);
      });
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

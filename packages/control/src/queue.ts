import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { createPostgresBackend, type Job, Queue, runMigrations, Worker } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { connectionConfig, type Database } from "./database.ts";
import { RETRY_MS, repeat, SWEEP_MS } from "./repeat.ts";

const SCHEMA = "reshard_queue";

/** Every runner consumes `operations`. Only those that work on moves consume `moves`. */
export type QueueName = "moves" | "operations";

export interface QueueOptions {
  names: QueueName[];
  /** The kinds of operation that run periodically, each with its period in milliseconds. */
  schedules: [kind: string, everyMs: number][];
  /** Called in one of the processes that consume the queue. A scheduled job has no subject. */
  deliver(kind: string, subject: string | undefined): void;
}

type Processor = (job: Job<{ subject?: string }>) => Promise<void>;
type Producer = Pick<Queue, "add" | "getJobScheduler" | "upsertJobScheduler" | "close">;
type Emitter = { on(event: "error", listener: (error: Error) => void): unknown };

/** The connections to one of BullMQ's backends. */
interface Backend {
  queue(name: string): Producer & Emitter;
  worker(name: string, processor: Processor): Pick<Worker, "run" | "close"> & Emitter;
  disconnect(): void;
}

// A job only starts an operation, whose lease takes over from there. So jobs are short, and none is kept.
const jobOptions = { removeOnComplete: true, removeOnFail: true };
const workerOptions = { autorun: false, drainDelay: SWEEP_MS / 1000, runRetryDelay: RETRY_MS };

/**
 * Joins BullMQ, which picks the runner for each operation, keeps those that are to be retried later, and schedules the
 * periodic ones. It promises nothing: all work is also in the control database, where the runners find it again.
 * Fails if the backend cannot be reached, which at the start is most likely a wrong setting.
 */
export async function openQueue(
  { db, fleet, redisUrl }: { db: Database; fleet: string; redisUrl: string | undefined },
  { names, schedules, deliver }: QueueOptions,
  log: Logger,
) {
  const connect = () => (redisUrl ? connectRedis(redisUrl) : connectPostgres(db));
  let first: Backend | undefined = await connect();
  let current: { producers: Map<QueueName, Producer>; broke(error: unknown): void } | undefined;

  async function schedule(queue: Producer | undefined): Promise<void> {
    for (const [kind, every] of schedules) {
      if ((await queue?.getJobScheduler(kind))?.every !== every)
        await queue?.upsertJobScheduler(kind, { every }, { name: kind, opts: jobOptions });
    }
  }

  // BullMQ does not recover from every fault (a dropped schema, a failed start), so any error starts it afresh.
  const { close } = repeat("the queue", RETRY_MS, log, async (signal) => {
    const backend = first ?? (await connect());
    first = undefined;
    const { promise: ended, resolve, reject: broke } = Promise.withResolvers<unknown>();
    const producers = new Map(names.map((name) => [name, backend.queue(`reshard-${fleet}-${name}`)]));
    const workers = names.map((name) =>
      backend.worker(`reshard-${fleet}-${name}`, async (job) => deliver(job.name, job.data.subject)),
    );
    for (const part of [...producers.values(), ...workers]) part.on("error", broke);
    for (const worker of workers) worker.run().catch(broke);
    current = { producers, broke };
    const keepSchedules = () => void schedule(producers.get("operations")).catch(broke);
    keepSchedules();
    try {
      // Redis can be flushed, and the tables truncated, without any error.
      using _restoring = setInterval(keepSchedules, SWEEP_MS);
      using _closing = addAbortListener(signal, resolve);
      await ended;
    } finally {
      current = undefined;
      const closing = [...producers.values().map((q) => q.close()), ...workers.map((w) => w.close(true))];
      await Promise.race([Promise.allSettled(closing), sleep(500, undefined, { ref: false })]);
      backend.disconnect();
    }
  });

  /** Asks that some runner start the operation after `delayMs`. What several processes ask for is delivered once. */
  function wake(name: QueueName, kind: string, subject: string, delayMs: number): void {
    const dueAt = delayMs > 0 ? Math.round((Date.now() + delayMs) / 100) : "now";
    const options = { ...jobOptions, delay: Math.ceil(delayMs), jobId: `${kind}-${subject}-${dueAt}` };
    current?.producers.get(name)?.add(kind, { subject }, options).catch(current.broke);
  }
  return { wake, close };
}

export type WakeQueue = Awaited<ReturnType<typeof openQueue>>;

async function connectRedis(url: string): Promise<Backend> {
  const connection = new Redis(url, {
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: () => RETRY_MS,
  });
  let reason = "";
  connection.on("error", (error) => {
    reason = error.message;
  });
  await connection.connect().catch(() => {
    connection.disconnect();
    throw new ReshardError("queue-unreachable", `Cannot connect to Redis: ${reason}`);
  });
  return {
    queue: (name) => new Queue(name, { connection }),
    worker: (name, processor) => new Worker(name, processor, { ...workerOptions, connection }),
    disconnect: () => connection.disconnect(),
  };
}

async function connectPostgres(db: Database): Promise<Backend> {
  await db.withSessionLock("reshard queue", async (client) => {
    // A schema that lost its list of migrations, or some tables, cannot be migrated. It holds nothing of value.
    const whole = await client
      .query(`select from ${SCHEMA}.migration left join ${SCHEMA}.job on false limit 1`)
      .catch((error) => {
        if (error.code !== "42P01") throw error;
      });
    if (!whole?.rowCount) await client.query(`drop schema if exists ${SCHEMA} cascade`);
    await runMigrations(client, SCHEMA);
  });
  const connection = {
    ...connectionConfig(db.url, "queue"),
    // A job need not survive a crash, so nobody waits for it to reach the disk.
    options: "-c synchronous_commit=off",
    schema: SCHEMA,
    // One connection that stays open, so that no wake-up waits for a login.
    max: 1,
    idleTimeoutMillis: 0,
  };
  return {
    queue: (name) => new Queue(name, { connection }, createPostgresBackend),
    worker: (name, processor) =>
      new Worker(name, processor, { ...workerOptions, connection }, createPostgresBackend),
    disconnect: () => {},
  };
}

import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { createPostgresBackend, type Job, Queue, runMigrations, Worker } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { connectionConfig, type Database, QuietClient } from "./database.ts";
import { type Closable, RETRY_MS, repeat, SWEEP_MS } from "./repeat.ts";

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
 * BullMQ, which picks the runner for each operation, keeps those that are to be retried later, and schedules the
 * periodic ones. It promises nothing: all work is also in the control database, where the runners find it again.
 */
export class WakeQueue implements Closable {
  readonly #prefix: string;
  readonly #options: QueueOptions;
  readonly #loop: Closable;
  #current: { producers: Map<QueueName, Producer>; broke(error: unknown): void } | undefined;

  /** Fails if the backend cannot be reached, which at the start is most likely a wrong setting. */
  static async open(
    { db, fleet, redisUrl }: { db: Database; fleet: string; redisUrl: string | undefined },
    options: QueueOptions,
    log: Logger,
  ): Promise<WakeQueue> {
    const connect = () => (redisUrl ? connectRedis(redisUrl) : connectPostgres(db));
    return new WakeQueue(`reshard-${fleet}`, options, await connect(), connect, log);
  }

  private constructor(
    prefix: string,
    options: QueueOptions,
    first: Backend | undefined,
    connect: () => Promise<Backend>,
    log: Logger,
  ) {
    this.#prefix = prefix;
    this.#options = options;
    // BullMQ does not recover from every fault (a dropped schema, a failed start), so any error starts it afresh.
    this.#loop = repeat("the queue", RETRY_MS, log, async (signal) => {
      const backend = first ?? (await connect());
      first = undefined;
      await this.#serve(backend, signal);
    });
  }

  /** Asks that some runner start the operation after `delayMs`. What several processes ask for is delivered once. */
  wake(name: QueueName, kind: string, subject: string, delayMs: number): void {
    const dueAt = delayMs > 0 ? Math.round((Date.now() + delayMs) / 100) : "now";
    const options = { ...jobOptions, delay: Math.ceil(delayMs), jobId: `${kind}-${subject}-${dueAt}` };
    this.#current?.producers.get(name)?.add(kind, { subject }, options).catch(this.#current.broke);
  }

  close(): Promise<void> {
    return this.#loop.close();
  }

  /** Produces and consumes until the signal or the first error. */
  async #serve(backend: Backend, signal: AbortSignal): Promise<void> {
    const { names, deliver } = this.#options;
    const { promise: ended, resolve, reject: broke } = Promise.withResolvers<unknown>();
    const producers = new Map(names.map((name) => [name, backend.queue(`${this.#prefix}-${name}`)]));
    const workers = names.map((name) =>
      backend.worker(`${this.#prefix}-${name}`, async (job) => deliver(job.name, job.data.subject)),
    );
    for (const part of [...producers.values(), ...workers]) part.on("error", broke);
    for (const worker of workers) worker.run().catch(broke);
    this.#current = { producers, broke };
    const schedule = () => void this.#schedule().catch(broke);
    schedule();
    try {
      // Redis can be flushed, and the tables truncated, without any error.
      using _restoring = setInterval(schedule, SWEEP_MS);
      using _closing = addAbortListener(signal, resolve);
      await ended;
    } finally {
      this.#current = undefined;
      const closing = [...producers.values().map((q) => q.close()), ...workers.map((w) => w.close(true))];
      await Promise.race([Promise.allSettled(closing), sleep(500, undefined, { ref: false })]);
      backend.disconnect();
    }
  }

  async #schedule(): Promise<void> {
    const queue = this.#current?.producers.get("operations");
    for (const [kind, every] of this.#options.schedules) {
      if ((await queue?.getJobScheduler(kind))?.every !== every)
        await queue?.upsertJobScheduler(kind, { every }, { name: kind, opts: jobOptions });
    }
  }
}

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
    Client: QuietClient,
  };
  return {
    queue: (name) => new Queue(name, { connection }, createPostgresBackend),
    worker: (name, processor) =>
      new Worker(name, processor, { ...workerOptions, connection }, createPostgresBackend),
    disconnect: () => {},
  };
}

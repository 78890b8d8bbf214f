import { ReshardError } from "@reshard/shardmap";
import {
  createPostgresBackend,
  type JobsOptions,
  type Processor,
  Queue,
  runMigrations,
  Worker,
} from "bullmq";
import { Redis } from "ioredis";
import { connectionConfig, type Database, QuietClient } from "./database.ts";

const schema = "reshard_queue";

// The lease keeps a move to one worker. These only decide how soon a job that died before its lease is freed.
const workerOptions = {
  autorun: false,
  // Feeds and retained moves keep their jobs for days, so any limit that is reached would starve new moves.
  concurrency: 100_000,
  lockDuration: 2000,
  stalledInterval: 500,
  maxStalledCount: 1_000_000,
  drainDelay: 0.5,
  runRetryDelay: 250,
};

interface Part {
  on(event: "error", listener: (error: Error) => void): unknown;
  close(force?: boolean): Promise<void>;
}

/** One set of connections. After any error it is thrown away and another is opened. */
export interface QueueLink {
  queue(): Part & { add(name: string, data: unknown, options: JobsOptions): Promise<unknown> };
  worker(processor: Processor): Part & { run(): Promise<void> };
  disconnect(): void;
}

export type QueueBackend = () => Promise<QueueLink>;

export function queueBackend(name: string, db: Database, redisUrl: string | undefined): QueueBackend {
  return redisUrl ? () => linkRedis(name, redisUrl) : () => linkPostgres(name, db);
}

async function linkRedis(name: string, url: string): Promise<QueueLink> {
  const connection = new Redis(url, {
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: () => 250,
  });
  let reason = "";
  connection.on("error", (error) => {
    reason = error.message;
  });
  await connection.connect().catch(() => {
    connection.disconnect();
    throw new ReshardError(
      "queue-unreachable",
      `Cannot connect to Redis: ${reason}`,
      "Check RESHARD_REDIS_URL, or unset it to keep the queue in the control database.",
    );
  });
  return {
    queue: () => new Queue(name, { connection }),
    worker: (processor) => new Worker(name, processor, { ...workerOptions, connection }),
    disconnect: () => connection.disconnect(),
  };
}

async function linkPostgres(name: string, db: Database): Promise<QueueLink> {
  await db.withSessionLock("reshard queue", async (client) => {
    // A schema that lost its list of migrations, or some tables, cannot be migrated. It holds nothing of value.
    const whole = await client
      .query(`select from ${schema}.migration left join ${schema}.job on false limit 1`)
      .catch((error) => {
        if (error.code !== "42P01") throw error;
      });
    if (!whole?.rowCount) await client.query(`drop schema if exists ${schema} cascade`);
    await runMigrations(client, schema);
  });
  // A job need not survive a crash, so nobody waits for it to reach the disk.
  const connection = {
    ...connectionConfig(db.url, "queue"),
    options: "-c synchronous_commit=off",
    schema,
    max: 2,
    Client: QuietClient,
  };
  return {
    queue: () => new Queue(name, { connection }, createPostgresBackend),
    worker: (processor) =>
      new Worker(name, processor, { ...workerOptions, connection }, createPostgresBackend),
    disconnect: () => {},
  };
}

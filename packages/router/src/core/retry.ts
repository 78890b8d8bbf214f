import { setTimeout as sleep } from "node:timers/promises";
import { transientCause } from "@reshard/postgres/errors";
import { ReshardError } from "@reshard/shardmap";
import { parseJson } from "@reshard/shardmap/json";
import { z } from "zod";
import { subjectOf, type Target } from "./locator.ts";
import type { RetryReason } from "./options.ts";

/** The time that one call has left, and the backoff between its tries. */
export class Deadline {
  readonly #end: number;
  #delay = 1;

  constructor(ms: number) {
    this.#end = performance.now() + ms;
  }

  get left(): number {
    return Math.max(0, Math.ceil(this.#end - performance.now()));
  }

  /** Grows slowly, because a handover takes a few milliseconds and any overshoot adds to the pause. */
  async backOff(): Promise<void> {
    await sleep(Math.min(this.#delay * (0.5 + Math.random()), this.left));
    this.#delay = Math.min(this.#delay * 1.4, 100);
  }

  /** Stops waiting for `work` when the time is up. The work itself goes on. */
  within<T>(work: Promise<T>, waitingFor: string): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`Timed out waiting for ${waitingFor}`)), this.left);
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}

/** RS001, with which a node says that it does not own a shard. */
const isRefusal = (error: unknown): error is { detail?: string } =>
  error instanceof Error && "code" in error && error.code === "RS001";

const detailSchema = z.object({
  keyspace: z.string(),
  /** Null for a write to a reference table away from its home. */
  shard: z.int().nullable(),
  owner: z.string().nullable(),
  epoch: z.int().nullable(),
  generation: z.int().nullish(),
  /** Every shard on which the node and a scatter query disagree. */
  placements: z.array(z.object({ id: z.int(), node: z.string(), epoch: z.int() })).optional(),
});

/** Thrown by a try that surely did not commit, and may go better next time. It never reaches the application. */
export class Retry {
  readonly cause: Error;

  constructor(cause: Error) {
    this.cause = cause;
  }
}

/** What a node says of the shard's owner when it refuses. */
export function refusalOf(error: unknown): z.infer<typeof detailSchema> | undefined {
  return isRefusal(error) ? detailSchema.safeParse(parseJson(error.detail ?? "")).data : undefined;
}

export function reasonOf(cause: Error): RetryReason {
  if (isRefusal(cause)) return "refused";
  return transientCause(cause) === "conflict" ? "conflict" : "connection";
}

/** Whether the statement that a node rejected with `error` may succeed if the call is routed and run again. */
export function isRetryable(error: unknown, target: Target): boolean {
  if (!isRefusal(error)) return transientCause(error) === "conflict";
  // A statement that writes to another shard or to a reference table is refused however often it is tried.
  const refusal = refusalOf(error);
  const { keyspace, shard, generation } = refusal ?? target;
  // But when the home refuses a home transaction, another node has become the home, and the next map names it.
  if (keyspace === target.keyspace && target.shard === null && shard === null) return Boolean(refusal?.owner);
  if (keyspace !== target.keyspace || shard === null || target.shard === null) return false;
  return shard === target.shard || (generation ?? target.generation) !== target.generation;
}

/** In shared tables, a refusal that names another shard means that the transaction wrote outside its key. */
export function explainWrongShard(error: unknown, target: Target): unknown {
  const refusal = refusalOf(error);
  if (target.schema !== null || refusal?.keyspace !== target.keyspace || refusal.shard === null) return error;
  return new ReshardError(
    "wrong-shard",
    `The transaction on ${subjectOf(target)} wrote to a row of shard ${refusal.shard}, which is not on node ${target.node}`,
    undefined,
    { cause: error },
  );
}

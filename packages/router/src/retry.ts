import { transientCause } from "@reshard/postgres/driver";
import { ReshardError } from "@reshard/shardmap";
import { parseJson } from "@reshard/shardmap/json";
import pg from "pg";
import { z } from "zod";
import type { RetryReason } from "./observer.ts";
import type { Session } from "./session.ts";
import { enterSql, subjectOf, type Target } from "./target.ts";

const NOT_OWNER = "RS001";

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
  if (!(error instanceof pg.DatabaseError) || error.code !== NOT_OWNER) return undefined;
  return detailSchema.safeParse(parseJson(error.detail ?? "")).data;
}

export function reasonOf(cause: Error): RetryReason {
  const code = (cause as pg.DatabaseError).code ?? "";
  if (code === NOT_OWNER) return "refused";
  return transientCause(cause) === "conflict" ? "conflict" : "connection";
}

/** Rolls back a try that has not committed, and returns what to throw: a Retry, or else `error`. */
export async function abandon(session: Session, target: Target, error: unknown): Promise<unknown> {
  await session.settled();
  const { failure, broken } = session;
  if (broken) return new Retry(failure ?? broken);

  const passing = isPassing(failure, target);
  const steps = session.inTransaction ? ["ROLLBACK"] : [];
  // A tombstone answers COPY, MERGE, nextval and cached plans with other codes than RS001.
  if (failure && !passing) steps.push(enterSql(target, { writer: false }));
  try {
    if (steps.length > 0) await session.client.query(steps.join(";"));
  } catch (answer) {
    if (!(await session.rejected(answer))) session.discard(answer as Error);
    if (isPassing(answer, target)) return new Retry(answer as Error);
  }
  return failure && passing ? new Retry(failure) : explained(error, target);
}

/** In shared tables, a refusal that names another shard means that the transaction strayed from its key. */
function explained(error: unknown, target: Target): unknown {
  const refusal = refusalOf(error);
  if (target.schema !== null || refusal?.keyspace !== target.keyspace || refusal.shard === null) return error;
  return new ReshardError(
    "wrong-shard",
    `The transaction on ${subjectOf(target)} wrote to a row of shard ${refusal.shard}, which is not on node ${target.node}`,
    "Nothing was committed. Write each row in a transaction on that row's own key.",
    { cause: error },
  );
}

/** What to throw when a request that commits has failed. */
export async function failedCommit(session: Session, target: Target, error: unknown): Promise<unknown> {
  if (await session.rejected(error)) return abandon(session, target, error);
  session.discard(error as Error);
  return new ReshardError(
    "outcome-unknown",
    `Node ${target.node} did not say whether the transaction on ${subjectOf(target)} committed: ${(error as Error).message}`,
    "Look for its effect before you run it again, or make it idempotent.",
    { cause: error },
  );
}

function isPassing(error: unknown, target: Target): boolean {
  if (!(error instanceof pg.DatabaseError)) return false;
  if (error.code !== NOT_OWNER) return transientCause(error) === "conflict";
  // A statement that writes to another shard or to a reference table is refused however often it is tried.
  const refusal = refusalOf(error);
  const { keyspace, shard, generation } = refusal ?? target;
  // But a home that refuses has been succeeded, and the next map says by which node.
  if (keyspace === target.keyspace && target.shard === null && shard === null) return Boolean(refusal?.owner);
  if (keyspace !== target.keyspace || shard === null || target.shard === null) return false;
  return shard === target.shard || (generation ?? target.generation) !== target.generation;
}

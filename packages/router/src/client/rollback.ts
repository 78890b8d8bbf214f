import { ReshardError } from "@reshard/shardmap";
import { subjectOf, type Target } from "../core/locator.ts";
import { explainWrongShard, isRetryable, Retry } from "../core/retry.ts";
import { enterSql } from "./enter.ts";
import type { Session } from "./session.ts";

/** Rolls back a try that has not committed, and returns what to throw: a Retry, or else `error`. */
export async function abandon(session: Session, target: Target, error: unknown): Promise<unknown> {
  await session.untilReady();
  const { failure, broken } = session;
  if (broken) return new Retry(failure ?? broken);

  const retryable = isRetryable(failure, target);
  const steps = session.inTransaction ? ["ROLLBACK"] : [];
  // The schema that a moved shard leaves behind fails COPY, MERGE, nextval and cached plans with other codes than
  // RS001. Entering the shard again shows whether that was the cause.
  if (failure && !retryable) steps.push(enterSql(target, { writer: false }));
  try {
    if (steps.length > 0) await session.client.query(steps.join(";"));
  } catch (answer) {
    if (!(await session.rejected(answer))) session.discard(answer as Error);
    if (isRetryable(answer, target)) return new Retry(answer as Error);
  }
  return failure && retryable ? new Retry(failure) : explainWrongShard(error, target);
}

/** What to throw when a request that commits has failed. */
export async function failedCommit(session: Session, target: Target, error: unknown): Promise<unknown> {
  if (await session.rejected(error)) return abandon(session, target, error);
  session.discard(error as Error);
  return new ReshardError(
    "outcome-unknown",
    `Node ${target.node} did not say whether the transaction on ${subjectOf(target)} committed: ${(error as Error).message}`,
    undefined,
    { cause: error },
  );
}

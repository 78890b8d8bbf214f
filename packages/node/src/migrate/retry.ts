import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, sqlState, transientCause } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { StatementFailed } from "./session.ts";

export interface Patience {
  lockTimeoutMs: number;
  /** For how long a migration is tried again when it meets a lock or a lost connection. */
  retryForMs: number;
  signal: AbortSignal;
  waiting(reason: string | null): void;
}

const PASSING_CODES = ["node-unreachable", "ownership-mismatch"];

export const stateOf = (error: unknown): string | undefined =>
  sqlState(error instanceof StatementFailed ? error.cause : error);

export function isPassing(error: unknown): boolean {
  if (error instanceof ReshardError) return PASSING_CODES.includes(error.code);
  const cause = transientCause(error instanceof StatementFailed ? error.cause : error);
  // A migration uses no slot. For DDL these two SQLSTATEs mean pending trigger events or temp_file_limit.
  return cause !== undefined && cause !== "slot-in-use" && cause !== "too-many-slots";
}

/** Rests between tries for longer than a try may block, so that the application's queue drains. */
export async function persist(what: string, patience: Patience, attempt: () => Promise<void>): Promise<void> {
  const { lockTimeoutMs, retryForMs, signal } = patience;
  let giveUpAt: number | undefined;
  for (let tries = 1; ; tries++) {
    try {
      await attempt();
      return patience.waiting(null);
    } catch (error) {
      signal.throwIfAborted();
      giveUpAt ??= performance.now() + retryForMs;
      const transient = isPassing(error);
      if (!transient && error instanceof TypeError) throw error;
      if (!transient || performance.now() >= giveUpAt) throw explain(what, error, transient);
      patience.waiting(explain(what, error, transient).message);
      const restMs = Math.max(50, lockTimeoutMs) * Math.min(tries, 10) * (1 + Math.random() / 2);
      await sleep(Math.min(restMs, 10_000), undefined, { signal });
    }
  }
}

function explain(what: string, error: unknown, transient: boolean): ReshardError {
  if (error instanceof ReshardError)
    return new ReshardError(error.code, `${what}: ${error.message}`, error.hint, {
      findings: error.findings,
    });
  const state = stateOf(error);
  const line = error instanceof StatementFailed ? `, line ${error.line}` : "";
  const message = `${what}${line}: ${messageOf(error)}${state ? ` (${state})` : ""}`;
  if (transient) {
    const hint = "End the long transaction that holds the table, or bring the node back, and run it again.";
    return new ReshardError("migration-blocked", message, hint);
  }
  const hint =
    state === "RS001"
      ? "It runs on every node, so it may write only that node's rows. Guard an insert with reshard.owns(keyspace, key)."
      : "Remove the cause and run it again. Shards that have the migration are skipped.";
  return new ReshardError("migration-failed", message, hint);
}

import {
  connect,
  disconnect,
  type Migration,
  messageOf,
  type NodeAddress,
  retry,
  withClient,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { upgradeNode } from "../schema/upgrade.ts";
import { endLockHolder, isRetryable, lockPlace, StatementFailed, stateOf } from "./session.ts";
import { advance, type Place, type StepOptions } from "./steps.ts";

export interface ApplyOptions extends StepOptions {
  /** For how long a migration is tried again when it meets a lock or a lost connection. */
  retryForMs: number;
  signal: AbortSignal;
  /** Told why a migration is held up, and null when it no longer is. */
  waiting(reason: string | null): void;
  /** Called when the place has a migration. */
  applied(): void;
}

const MAX_BACKOFF_MS = 10_000;

/** Gives one place the migrations that it lacks, in order. It can be stopped at any instant and called again. */
export async function applyMigrations(place: Place, migrations: Migration[], options: ApplyOptions) {
  const { lockTimeoutMs, retryForMs, signal } = options;
  const key = `reshard migrate ${place.keyspace} ${place.name}`;
  // The backoff is longer than a try may block, so that the application's queue drains between tries.
  const firstDelayMs = Math.max(50, lockTimeoutMs);
  const backoff = { firstDelayMs, factor: 1.4, maxDelayMs: Math.min(12 * firstDelayMs, MAX_BACKOFF_MS) };
  let session: Session | undefined;

  async function apply(migration: Migration): Promise<void> {
    session ??= await open(place.node, key, signal);
    try {
      await session.client.query("discard temp");
      await advance(session.client, place, migration, options);
    } catch (error) {
      await session.close();
      session = undefined;
      throw error;
    }
  }

  try {
    for (const migration of migrations) {
      const what = `${migration.name} on ${place.name}`;
      await retry(() => apply(migration), {
        ...backoff,
        signal,
        timeoutMs: retryForMs,
        shouldRetry: isRetryable,
        onRetry: (error) => options.waiting(explain(what, error).message),
      }).catch((error) => {
        signal.throwIfAborted();
        throw error instanceof TypeError ? error : explain(what, error);
      });
      options.waiting(null);
      options.applied();
    }
  } finally {
    await session?.close();
  }
}

function explain(what: string, error: unknown): ReshardError {
  if (error instanceof ReshardError)
    return new ReshardError(error.code, `${what}: ${error.message}`, error.hint, {
      findings: error.findings,
    });
  const state = stateOf(error);
  const line = error instanceof StatementFailed ? `, line ${error.line}` : "";
  const message = `${what}${line}: ${messageOf(error)}${state ? ` (${state})` : ""}`;
  if (isRetryable(error)) {
    return new ReshardError("migration-blocked", message);
  }
  const hint =
    state === "RS001"
      ? "It runs on every node, so it may write only that node's rows. Guard an insert with reshard.owns(keyspace, key)."
      : "Remove the cause and run it again. Shards that have the migration are skipped.";
  return new ReshardError("migration-failed", message, hint);
}

interface Session {
  client: pg.Client;
  close(): Promise<void>;
}

async function open(node: NodeAddress, key: string, signal: AbortSignal): Promise<Session> {
  const client = await connect(node, { applicationName: "reshard migrate", signal });
  const pid = await upgradeNode(client)
    .then(() => lockPlace(client, key))
    .catch((error) => {
      disconnect(client);
      throw error;
    });
  return {
    client,
    async close() {
      disconnect(client);
      // A statement outlives its connection, and keeps its locks.
      if (!signal.aborted) return;
      await withClient(node, (other) => endLockHolder(other, key, pid), {
        signal: AbortSignal.timeout(3000),
      }).catch(() => {});
    },
  };
}

import { type ErrorCode, ReshardError, type ShardKey, type ShardMap } from "@reshard/shardmap";
import { z } from "zod";

export type Node = ShardMap["nodes"][number];

export interface CoreOptions {
  /** Where the orchestrator listens. */
  url: string;
  /** The read token is enough. Undefined, as from a variable that is not set, is refused with `invalid-options`. */
  token: string | undefined;
  keyspace: string;
  /** How long a call may wait for a connection and be retried. A running statement is never cut short. */
  deadlineMs?: number;
  /** A saved `router.map()`, to start from if the orchestrator is down. */
  fallbackMap?: ShardMap;
  /** Told of faults that no call sees: a failed map request, an idle connection that broke. */
  onError?: (error: Error) => void;
  /** For a keyspace with `external` routing: the application's own function from a key to its shard's number. */
  shardOf?(key: ShardKey): number;
  /** Told of calls, retries and maps. `prometheusObserver` makes one. */
  observer?: Observer;
}

export const callback = z.custom((value) => typeof value === "function", "must be a function");

export const coreOptionsSchema = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, "must not hold credentials"),
  token: z.string().regex(/^[ -~]+$/, "must be printable ASCII, and not empty"),
  keyspace: z.string().min(1),
  deadlineMs: z.number().min(1).max(86_400_000).optional(),
  fallbackMap: z.unknown().optional(),
  onError: callback.optional(),
  shardOf: callback.optional(),
  observer: z
    .object({ onCall: callback.optional(), onRetry: callback.optional(), onMap: callback.optional() })
    .optional(),
});

export function parseOrRefuse<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, hint: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const faults = error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${path.join(".") || "value"}: ${message}`);
  throw new ReshardError(code, faults.join("; "), hint);
}

export type CallKind = "query" | "transaction" | "scatter";

/** `refused`: the node is not the owner, or has another generation. `conflict`: 40001 or 40P01. */
export type RetryReason = "refused" | "conflict" | "connection";

/** Told what a router does. Its methods run inside calls, so they should be quick. */
export interface Observer {
  /** A call has ended, after all its tries. */
  onCall?(event: {
    keyspace: string;
    kind: CallKind;
    seconds: number;
    failed: boolean;
    error: unknown;
  }): void;
  onRetry?(event: { keyspace: string; node: string; reason: RetryReason }): void;
  /** The router has started, or has heard from the orchestrator. */
  onMap?(event: { keyspace: string; version: number; generation: number }): void;
}

/** An observer that throws must not make a call that committed look as if it had failed. */
export function shielded(observer: Observer | undefined, report: (error: Error) => void): Observer {
  const shield = <Event>(listener?: (event: Event) => void) =>
    listener &&
    ((event: Event) => {
      try {
        listener.call(observer, event);
      } catch (error) {
        report(error as Error);
      }
    });
  return {
    onCall: shield(observer?.onCall),
    onRetry: shield(observer?.onRetry),
    onMap: shield(observer?.onMap),
  };
}

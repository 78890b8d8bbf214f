import type { ErrorCode } from "@reshard/shardmap";
import { ReshardError, type ShardKey, type ShardMap } from "@reshard/shardmap";
import type pg from "pg";
import { z } from "zod";
import type { Observer } from "./observer.ts";

export type Node = ShardMap["nodes"][number];

export interface RouterOptions {
  /** Where the orchestrator listens. */
  url: string;
  /** The read token is enough. */
  token: string;
  keyspace: string;
  /** User, password, pool size and so on, merged over each node's address. */
  connection?: pg.PoolConfig | ((node: Node) => pg.PoolConfig);
  /** How long a call may wait for a connection and be retried. A running statement is never cut short. */
  deadlineMs?: number;
  /** A saved `router.map()`, to start from if the orchestrator is down. */
  fallbackMap?: ShardMap;
  /** Told of faults that no call sees: a failed map request, an idle connection that broke. */
  onError?: (error: Error) => void;
  /** For a keyspace with `external` routing: the application's own function from a key to its shard's number. */
  shardOf?(key: ShardKey): number;
  /**
   * Whether `query` prepares SELECTs whose parameters are integers, uuids or booleans, on connections with no pooler
   * in between (true). "all" takes any parameters, and may misread them for 10 s after a column changes type.
   */
  prepare?: boolean | "all";
  /** Told of calls, retries and maps. `prometheusObserver` makes one. */
  observer?: Observer;
}

export const callback = z.custom((value) => typeof value === "function", "must be a function");

const optionsSchema = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, "must not hold credentials"),
  token: z.string().regex(/^[ -~]+$/, "must be printable ASCII, and not empty"),
  keyspace: z.string().min(1),
  connection: z.union([callback, z.looseObject({})]).optional(),
  deadlineMs: z.number().min(1).max(86_400_000).optional(),
  fallbackMap: z.unknown().optional(),
  onError: callback.optional(),
  prepare: z.literal([true, false, "all"]).optional(),
  shardOf: callback.optional(),
  observer: z
    .object({ onCall: callback.optional(), onRetry: callback.optional(), onMap: callback.optional() })
    .optional(),
});

export function checkOptions(options: RouterOptions): void {
  parseOrRefuse(optionsSchema, options, "invalid-options", "Correct the options given to createRouter.");
}

export function parseOrRefuse<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, hint: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const faults = error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${path.join(".") || "value"}: ${message}`);
  throw new ReshardError(code, faults.join("; "), hint);
}

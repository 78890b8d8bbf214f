import type { MoveError, RunOptions, RunProgress, RunState } from "@reshard/contract";
import { sql } from "drizzle-orm";
import { bigint, boolean, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { control, json, lease, time } from "./columns.ts";
import { keyspace } from "./fleet.ts";

// `operations` and `leases` are UNLOGGED, which drizzle cannot say: their rows mean nothing once the sessions behind them have ended.

/** Operations that a caller has requested and is waiting for. */
export const operations = control.table("operations", {
  id: uuid("id").primaryKey(),
  kind: text("kind").notNull(),
  /** The liveness key of the caller's session. */
  caller: bigint("caller", { mode: "bigint" }).notNull(),
  /** Sealed, like the outcome, as it may hold a node's password. */
  input: text("input").notNull(),
  outcome: text("outcome"),
  ...lease(),
  createdAt: time("created_at").notNull().defaultNow(),
});

/** The leases of background operations. A move keeps its lease in its own row. */
export const leases = control.table(
  "leases",
  {
    kind: text("kind").notNull(),
    subject: text("subject").notNull(),
    ...lease(),
    /** The end of the backoff after a failure. */
    notBefore: time("not_before"),
  },
  (table) => [primaryKey({ columns: [table.kind, table.subject] })],
);

/** What was asked for. What a shard has is recorded in the shard. */
export const migrationRuns = control.table(
  "migration_runs",
  {
    id: uuid("id").primaryKey(),
    keyspace: keyspace(),
    /** Emptied when the run ends. */
    files: json<{ name: string; sql: string }[]>("files").notNull(),
    options: json<RunOptions>("options").notNull(),
    state: text("state").$type<RunState>().notNull().default("queued"),
    progress: json<RunProgress>("progress"),
    error: json<MoveError>("error"),
    cancelRequested: boolean("cancel_requested").notNull().default(false),
    createdAt: time("created_at").notNull().defaultNow(),
    finishedAt: time("finished_at"),
  },
  (table) => [uniqueIndex("one_migration_run").on(table.keyspace).where(sql`finished_at is null`)],
);

/** The keyspaces that are being made. Only these may find their own files' work on the nodes. */
export const creations = control.table("creations", { keyspace: text("keyspace").primaryKey() });

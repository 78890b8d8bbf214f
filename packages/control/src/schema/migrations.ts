import type { MoveError, RunOptions, RunProgress, RunState } from "@reshard/contract";
import { sql } from "drizzle-orm";
import { boolean, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { control, json, time } from "./columns.ts";
import { keyspace } from "./keyspaces.ts";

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

import { bigint, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { control, lease, time } from "./columns.ts";

// Both tables are UNLOGGED, which drizzle cannot say: their rows mean nothing once the sessions behind them have ended.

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

import { bigint, index, integer, text, uuid } from "drizzle-orm/pg-core";
import { control, time } from "./columns.ts";

export const idempotencyKeys = control.table(
  "idempotency_keys",
  {
    key: text("key").primaryKey(),
    /** A keyed hash of the request, whose body may hold a password. */
    fingerprint: text("fingerprint").notNull(),
    /** The id of what the request makes, so that a retry after a crash finds it. */
    resource: uuid("resource").notNull().defaultRandom(),
    /** The `Lease` of the process that is serving the request. */
    leaseKey: bigint("lease_key", { mode: "bigint" }),
    leaseUntil: time("busy_until").notNull(),
    status: integer("status"),
    response: text("response"),
    location: text("location"),
    createdAt: time("created_at").notNull().defaultNow(),
  },
  (table) => [index("idempotency_keys_by_age").on(table.createdAt)],
);

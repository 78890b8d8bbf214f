import { sql } from "drizzle-orm";
import { bigint, index, integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { control, json, serial, time } from "./columns.ts";

export const audit = control.table(
  "audit",
  {
    id: serial(),
    at: time("at").notNull().default(sql`clock_timestamp()`),
    access: text("access").$type<"write" | "read" | "none">().notNull(),
    address: text("address").notNull(),
    user: text("stated_user"),
    method: text("method").notNull(),
    path: text("path").notNull(),
    input: json<unknown>("input"),
    /** null until the request is answered, and for good if the orchestrator died first. */
    status: integer("status"),
    code: text("code"),
    location: text("location"),
  },
  (table) => [primaryKey({ columns: [table.id] }), index("audit_by_access").on(table.access, table.id)],
);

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

export const webhooks = control.table("webhooks", {
  id: uuid("id").primaryKey(),
  name: text("name").notNull().unique(),
  /** All of the URL that is shown, as the rest often holds a token. */
  origin: text("origin").notNull(),
  sealedUrl: text("sealed_url").notNull(),
  sealedSecret: text("sealed_secret").notNull(),
  events: text("events").array().notNull(),
  /** null for every keyspace. */
  keyspace: text("keyspace"),
  timeoutMs: integer("timeout_ms").notNull(),
  createdAt: time("created_at").notNull().defaultNow(),
});

export const deliveries = control.table(
  "deliveries",
  {
    position: serial(),
    id: uuid("message").primaryKey().defaultRandom(),
    webhook: uuid("webhook")
      .notNull()
      .references(() => webhooks.id, { onDelete: "cascade" }),
    type: text("type").notNull(),
    /** As it is signed and sent. */
    body: text("body").notNull(),
    attempts: integer("attempts").notNull().default(0),
    /** null once it is delivered. */
    nextAttemptAt: time("next_attempt_at").defaultNow(),
    lastError: text("last_error"),
    createdAt: time("created_at").notNull().defaultNow(),
    deliveredAt: time("delivered_at"),
  },
  (table) => [
    index("deliveries_by_webhook").on(table.webhook, table.position),
    index("deliveries_pending").on(table.webhook, table.position).where(sql`next_attempt_at is not null`),
  ],
);

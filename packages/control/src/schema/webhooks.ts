import { sql } from "drizzle-orm";
import { index, integer, text, uuid } from "drizzle-orm/pg-core";
import { control, serial, time } from "./columns.ts";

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

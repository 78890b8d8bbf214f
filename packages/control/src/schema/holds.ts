import { integer, text } from "drizzle-orm/pg-core";
import { control, time } from "./columns.ts";

export const holds = control.table("holds", {
  id: text("id").primaryKey(),
  /** null holds every keyspace. */
  keyspace: text("keyspace"),
  reason: text("reason").notNull(),
  ttlMs: integer("ttl_ms").notNull(),
  /** null while the hold waits for a cutover that began before it. */
  grantedAt: time("granted_at"),
  expiresAt: time("expires_at").notNull(),
});

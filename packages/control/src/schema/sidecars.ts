import { boolean, integer, text, uuid } from "drizzle-orm/pg-core";
import { control, time } from "./columns.ts";
import { keyspace } from "./keyspaces.ts";
import { move } from "./moves.ts";

export const sidecars = control.table("sidecars", {
  id: uuid("id").primaryKey(),
  name: text("name").notNull(),
  keyspace: keyspace(),
  version: integer("version").notNull(),
  /** The pauses for which it holds its clients. */
  paused: uuid("paused").array().notNull(),
  problem: text("problem"),
  graceMs: integer("grace_ms").notNull(),
  /** Cutovers need its consent. */
  awaited: boolean("awaited").notNull(),
  seenAt: time("seen_at").notNull(),
  healthyAt: time("healthy_at").notNull(),
});

/** One cutover try's request to the sidecars. */
export const pauses = control.table("pauses", {
  move: move().primaryKey(),
  id: uuid("id").notNull(),
  expiresAt: time("expires_at").notNull(),
  /** The try may pass its commit point, so the pause lasts for as long as the move is in doubt. */
  committing: boolean("committing").notNull(),
});

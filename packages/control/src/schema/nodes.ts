import { boolean, doublePrecision, integer, text, uuid } from "drizzle-orm/pg-core";
import { control, time } from "./columns.ts";

/** One row. Its id names the queue, so that fleets can share a Redis. */
export const fleet = control.table("fleet", {
  only: boolean("only_row").primaryKey().default(true),
  id: uuid("id").notNull().defaultRandom(),
});

export const nodes = control.table("nodes", {
  name: text("name").primaryKey(),
  /** Without passwords. */
  url: text("url").notNull(),
  /** The whole URL, encrypted. null when it holds no password. */
  sealedUrl: text("sealed_url"),
  clientUrl: text("client_url"),
  identity: text("identity").notNull(),
  region: text("region"),
  weight: doublePrecision("weight").notNull(),
  /** The bytes that the server's disk holds, if the operator has said so. */
  capacity: text("capacity"),
  timeline: integer("timeline").notNull().default(1),
  /** When the node was last found on another timeline, or restored. */
  promotedAt: time("promoted_at"),
  /** False from then until its ownership has been compared with the other nodes'. */
  settled: boolean("settled").notNull().default(true),
  createdAt: time("created_at").notNull().defaultNow(),
});

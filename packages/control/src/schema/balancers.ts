import { integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { control, json, time } from "./columns.ts";
import { keyspace } from "./keyspaces.ts";

export const balancers = control.table(
  "balancers",
  {
    keyspace: keyspace(),
    /** The request that set it, parsed. */
    settings: json<object>("settings").notNull(),
    revision: integer("revision").notNull().default(0),
    streak: integer("streak").notNull().default(0),
    note: text("note"),
    /** Its latest plan. */
    plan: uuid("plan"),
    lookedAt: time("looked_at"),
    nextLookAt: time("next_look_at").notNull().defaultNow(),
  },
  (table) => [primaryKey({ columns: [table.keyspace] })],
);

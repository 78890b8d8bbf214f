import { sql } from "drizzle-orm";
import { index, integer, primaryKey, text } from "drizzle-orm/pg-core";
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

import type { PendingChange } from "@reshard/contract";
import type { Layout, Routing, RuleChange, ShardMap } from "@reshard/shardmap";
import { index, integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { control, json, time } from "./columns.ts";

export const keyspace = () =>
  text("keyspace")
    .notNull()
    .references(() => keyspaces.name, { onDelete: "cascade" });

export const keyspaces = control.table("keyspaces", {
  name: text("name").primaryKey(),
  layout: json<Layout>("layout").notNull(),
  routing: json<Routing>("routing").notNull(),
  generation: integer("generation").notNull().default(1),
  changing: json<PendingChange>("changing"),
  /** The node that its home may be passing to. Any orchestrator finishes that. */
  heir: text("heir"),
  description: text("description"),
  version: integer("version").notNull(),
  createdAt: time("created_at").notNull().defaultNow(),
});

export const mapVersions = control.table(
  "map_versions",
  {
    keyspace: keyspace(),
    version: integer("version").notNull(),
    at: time("at").notNull().defaultNow(),
    reason: text("reason").notNull(),
    move: uuid("move"),
    /** null when the nodes are those of the version before. */
    nodes: json<ShardMap["nodes"]>("nodes"),
    /** null when the layout is that of the version before. */
    layout: json<Layout>("layout"),
    /** These are null when the rule is that of the version before. */
    routing: json<Routing>("routing"),
    generation: integer("generation"),
    shardCount: integer("shard_count"),
    change: json<RuleChange>("change"),
    changeId: uuid("change_id"),
  },
  (table) => [primaryKey({ columns: [table.keyspace, table.version] })],
);

/** A row only where a version changed a shard. A map is each shard's last row up to its version. */
export const placements = control.table(
  "placements",
  {
    keyspace: keyspace(),
    shard: integer("shard").notNull(),
    version: integer("version").notNull(),
    node: text("node").notNull(),
    epoch: integer("epoch").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.keyspace, table.shard, table.version] }),
    index("placements_by_version").on(table.keyspace, table.version),
  ],
);

import type { PendingChange } from "@reshard/contract";
import type { Layout, Routing, RuleChange, ShardMap } from "@reshard/shardmap";
import { boolean, doublePrecision, index, integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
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
  /** The node that its home may be passing to. Any service finishes that. */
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

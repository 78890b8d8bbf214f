import type { Layout, Routing, ShardMap } from "@reshard/shardmap";
import { sql } from "drizzle-orm";
import {
  bigint,
  boolean,
  customType,
  doublePrecision,
  index,
  integer,
  pgSchema,
  primaryKey,
  text,
  timestamp,
  uuid,
} from "drizzle-orm/pg-core";
import type {
  Goal,
  LedgerEntry,
  Move,
  MoveError,
  MoveOptions,
  MoveShard,
  Phase,
  Progress,
  State,
  Verification,
} from "./move.ts";

export const control = pgSchema("reshard_control");

const time = (name: string) => timestamp(name, { withTimezone: true });
const serial = () => bigint("id", { mode: "number" }).generatedAlwaysAsIdentity();
// jsonb refuses some strings, and drizzle's own json column parses a string value twice.
const json = <T>(name: string) =>
  customType<{ data: T }>({ dataType: () => "json", toDriver: (value) => JSON.stringify(value) })(name);
const keyspace = () =>
  text("keyspace")
    .notNull()
    .references(() => keyspaces.name, { onDelete: "cascade" });
const move = () =>
  uuid("move")
    .notNull()
    .references(() => moves.id, { onDelete: "cascade" });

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
  createdAt: time("created_at").notNull().defaultNow(),
});

export const keyspaces = control.table("keyspaces", {
  name: text("name").primaryKey(),
  layout: json<Layout>("layout").notNull(),
  routing: json<Routing>("routing").notNull(),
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

/** Names its keyspace and nodes without foreign keys, as a finished move outlives them. */
export const moves = control.table(
  "moves",
  {
    id: uuid("id").primaryKey(),
    kind: text("kind").$type<Move["kind"]>().notNull().default("shards"),
    keyspace: text("keyspace").notNull(),
    from: text("from_node").notNull(),
    to: text("to_node").notNull(),
    shards: json<MoveShard[]>("shards").notNull(),
    options: json<MoveOptions>("options").notNull(),
    state: text("state").$type<State>().notNull().default("queued"),
    phase: text("phase").$type<Phase>().notNull().default("check"),
    goal: text("goal").$type<Goal>().notNull().default("move"),
    attempt: integer("attempt").notNull().default(0),
    pauseRequested: boolean("pause_requested").notNull().default(false),
    approved: boolean("approved").notNull().default(false),
    repaired: boolean("repaired").notNull().default(false),
    inDoubt: boolean("in_doubt").notNull().default(false),
    /** The advisory lock that the lease holder's session keeps. */
    leaseKey: bigint("lease_key", { mode: "bigint" }),
    leaseUntil: time("lease_until"),
    notBefore: time("not_before"),
    retries: integer("retries").notNull().default(0),
    progress: json<Progress>("progress"),
    verification: json<Verification>("verification"),
    error: json<MoveError>("error"),
    pauseMs: doublePrecision("pause_ms"),
    rollbackPauseMs: doublePrecision("rollback_pause_ms"),
    createdAt: time("created_at").notNull().defaultNow(),
    switchedAt: time("switched_at"),
    rolledBackAt: time("rolled_back_at"),
    finishedAt: time("finished_at"),
  },
  (table) => [
    index("moves_by_age").on(table.createdAt),
    index("moves_unfinished").on(table.keyspace).where(sql`finished_at is null`),
  ],
);

/** Its key is the rule that a shard is in at most one unfinished move. */
export const movingShards = control.table(
  "moving_shards",
  {
    keyspace: text("keyspace")
      .notNull()
      .references(() => keyspaces.name),
    shard: integer("shard").notNull(),
    move: move(),
  },
  (table) => [primaryKey({ columns: [table.keyspace, table.shard] })],
);

export const ledger = control.table(
  "ledger",
  {
    id: serial(),
    move: move(),
    node: text("node").notNull(),
    kind: text("kind").$type<LedgerEntry["kind"]>().notNull(),
    name: text("name").notNull(),
    detail: json<unknown>("detail"),
  },
  (table) => [primaryKey({ columns: [table.move, table.node, table.kind, table.name] })],
);

export const events = control.table(
  "events",
  {
    id: serial(),
    move: move(),
    at: time("at").notNull().default(sql`clock_timestamp()`),
    kind: text("kind").notNull(),
    message: text("message").notNull(),
  },
  (table) => [primaryKey({ columns: [table.move, table.id] })],
);

export const idempotencyKeys = control.table(
  "idempotency_keys",
  {
    key: text("key").primaryKey(),
    /** A keyed hash of the request, whose body may hold a password. */
    fingerprint: text("fingerprint").notNull(),
    /** The id of what the request makes, so that a retry after a crash finds it. */
    resource: uuid("resource").notNull().defaultRandom(),
    busyUntil: time("busy_until").notNull(),
    status: integer("status"),
    response: text("response"),
    createdAt: time("created_at").notNull().defaultNow(),
  },
  (table) => [index("idempotency_keys_by_age").on(table.createdAt)],
);

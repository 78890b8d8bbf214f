import type {
  Failures,
  Goal,
  HandoverLsns,
  LedgerEntry,
  Move,
  MoveError,
  MoveOptions,
  MoveShard,
  Phase,
  Progress,
  State,
  Verification,
} from "@reshard/contract";
import { sql } from "drizzle-orm";
import { boolean, doublePrecision, index, integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { control, json, lease, serial, time } from "./columns.ts";
import { keyspace, keyspaces } from "./fleet.ts";

export const move = () =>
  uuid("move")
    .notNull()
    .references(() => moves.id, { onDelete: "cascade" });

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
    ...lease(),
    notBefore: time("not_before"),
    retries: integer("retries").notNull().default(0),
    failures: json<Failures>("failures"),
    reverseStreamFault: json<MoveError>("reverse_stream_fault"),
    progress: json<Progress>("progress"),
    verification: json<Verification>("verification"),
    error: json<MoveError>("error"),
    pauseMs: doublePrecision("pause_ms"),
    rollbackPauseMs: doublePrecision("rollback_pause_ms"),
    handover: json<HandoverLsns>("handover"),
    rollbackHandover: json<HandoverLsns>("rollback_handover"),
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

import type {
  BalancerSettings,
  Blueprint,
  MoveError,
  Orders,
  PlanMoveOptions,
  PlanState,
  planGoalSchema,
  Reserve,
} from "@reshard/contract";
import type { Finding } from "@reshard/shardmap";
import { sql } from "drizzle-orm";
import { index, integer, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import type { z } from "zod";
import { control, json, time } from "./columns.ts";
import { keyspace, nodes } from "./fleet.ts";

export const plans = control.table(
  "plans",
  {
    id: uuid("id").primaryKey(),
    keyspace: keyspace(),
    goal: text("goal").$type<z.infer<typeof planGoalSchema>>().notNull(),
    origin: text("origin").$type<"operator" | "balancer">().notNull(),
    blueprint: json<Blueprint>("blueprint").notNull(),
    /** The optional fields of a move's request, parsed. */
    options: json<PlanMoveOptions>("options").notNull(),
    findings: json<Finding[]>("findings").notNull(),
    warnings: json<Finding[]>("warnings").notNull(),
    state: text("state").$type<PlanState>().notNull().default("proposed"),
    /** null until it starts. */
    orders: json<Orders>("orders"),
    /** How far the change of the rule or of the home has come. One that has begun is always finished. */
    change: text("change").$type<"begun" | "made">(),
    /** What stopped the plan itself. A move's fault stays with the move. */
    fault: json<MoveError>("fault"),
    error: json<MoveError>("error"),
    waitingFor: text("waiting_for"),
    /** Rises with every write, so that nobody acts on an older reading. */
    revision: integer("revision").notNull().default(0),
    createdAt: time("created_at").notNull().defaultNow(),
    changedAt: time("changed_at").notNull().defaultNow(),
    startedAt: time("started_at"),
    finishedAt: time("finished_at"),
  },
  (table) => [
    index("plans_by_age").on(table.createdAt),
    index("plans_under_way").on(table.keyspace).where(sql`started_at is not null and finished_at is null`),
  ],
);

/** Nodes that rebalances leave alone. */
export const reservations = control.table(
  "reservations",
  {
    node: text("node")
      .notNull()
      .references(() => nodes.name, { onDelete: "cascade" }),
    plan: uuid("plan")
      .notNull()
      .references(() => plans.id, { onDelete: "cascade" }),
    keyspace: keyspace(),
    kind: text("kind").$type<Reserve["kind"]>().notNull(),
    key: json<string>("key"),
    createdAt: time("created_at").notNull().defaultNow(),
  },
  (table) => [primaryKey({ columns: [table.node, table.plan] })],
);

export const balancers = control.table(
  "balancers",
  {
    keyspace: keyspace(),
    /** The request that set it, parsed. */
    settings: json<BalancerSettings>("settings").notNull(),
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

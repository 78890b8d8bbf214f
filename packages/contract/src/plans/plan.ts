import { MEASURES, ruleChangeSchema, timeWindowSchema } from "@reshard/shardmap";
import { z } from "zod";
import { stateSchema } from "../moves/move.ts";

export const planGoalSchema = z.enum(["rebalance", "drain", "isolate", "split", "merge", "moves"]);

/** A move's states, but a plan waits for review where a move waits in the queue. */
export const planStateSchema = z.enum(["proposed", ...stateSchema.exclude(["queued"]).options]);
export type PlanState = z.infer<typeof planStateSchema>;

const planEstimateSchema = z.object({ rows: z.string(), bytes: z.string(), seconds: z.number() });

export const plannedMoveSchema = z.object({
  id: z.string().describe("The id that the move has once it has started"),
  shards: z.array(z.int()),
  from: z.string(),
  to: z.string(),
  checkedAs: z.array(z.int()).optional().describe("The shards that hold its rows until the rule is changed"),
  estimate: planEstimateSchema,
});
export type PlannedMove = z.infer<typeof plannedMoveSchema>;

const holdingSchema = z.object({ shards: z.int(), bytes: z.string(), load: z.number() });

const nodeForecastSchema = z.object({
  name: z.string(),
  weight: z.number(),
  before: holdingSchema,
  after: holdingSchema,
});

const reservationSchema = z.object({
  node: z.string(),
  kind: z.enum(["dedicated", "drained"]),
  key: z.string().nullable().describe("The tenant that a dedicated node is for"),
});
export type Reserve = z.infer<typeof reservationSchema>;

/** The plan as it was proposed and reviewed. It never changes. */
export const blueprintSchema = z.object({
  by: z.enum(MEASURES),
  version: z.int().describe("The version of the map that it was made for"),
  generation: z.int(),
  movesPerNode: z.int(),
  window: timeWindowSchema.nullable().describe("Moves start only in this part of the day"),
  change: z
    .object({
      when: z.enum(["before", "after"]),
      summary: z.string(),
      rule: ruleChangeSchema,
    })
    .nullable()
    .describe("A change of the routing rule, before or after the moves"),
  reserve: reservationSchema.nullable().describe("The node that later rebalances leave alone"),
  home: z.string().nullable().describe("The keyspace's new home, when its old one is drained"),
  estimate: planEstimateSchema,
  skew: z.object({ before: z.number(), after: z.number() }).describe("By the plan's measure; 1 is even"),
  nodes: z.array(nodeForecastSchema),
  moves: z.array(plannedMoveSchema),
});
export type Blueprint = z.infer<typeof blueprintSchema>;

/** What the operator has asked of a plan that has started. */
export interface Orders {
  aim: "finish" | "cancel" | "rollback";
  paused: boolean;
  /** The plan was resumed, and its paused or failed moves have yet to be resumed too. */
  resuming: boolean;
  /** Old copies go as soon as their moves have switched. */
  cleanup: boolean;
  /** The moves that were ready when cutover was asked for. */
  approved: string[];
  /** The moves that were ended by hand, and that the plan goes on without. */
  skipped: string[];
}

/** The plan lasts as long as its busiest node needs, and at least as long as its longest move. */
export function secondsFor(moves: PlannedMove[], movesPerNode: number): number {
  const work = new Map<string, number>();
  let longest = 0;
  for (const { from, to, estimate } of moves) {
    for (const node of [from, to]) work.set(node, (work.get(node) ?? 0) + estimate.seconds / movesPerNode);
    longest = Math.max(longest, estimate.seconds);
  }
  return Math.ceil(Math.max(longest, ...work.values()));
}

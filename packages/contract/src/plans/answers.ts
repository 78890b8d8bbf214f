import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import { moveErrorSchema, moveOptionsSchema, phaseSchema, stateSchema } from "../moves/move.ts";
import { blueprintSchema, planGoalSchema, plannedMoveSchema, planStateSchema } from "./plan.ts";

const errorSchema = moveErrorSchema.nullable();

const planMoveSchema = plannedMoveSchema.extend({
  state: z.enum(["planned", ...stateSchema.options]).describe("`planned` until it starts"),
  phase: phaseSchema.nullable(),
  copied: z.number().describe("From 0 to 1"),
  pauseMs: z.number().nullable(),
  waitingFor: z.string().nullable(),
  error: errorSchema,
});

export const planSchema = z.object({
  id: z.string(),
  keyspace: z.string(),
  goal: planGoalSchema,
  origin: z.enum(["operator", "balancer"]),
  state: planStateSchema,
  aim: z.enum(["finish", "cancel", "rollback"]),
  pauseRequested: z.boolean(),
  cleanupRequested: z.boolean(),
  waitingFor: z.string().nullable(),
  error: errorSchema,
  progress: z.object({
    moves: z.int(),
    started: z.int(),
    switched: z.int(),
    finished: z.int(),
    bytes: z.string().describe("How much of the estimate is copied"),
    secondsLeft: z.number().nullable(),
  }),
  ...blueprintSchema.shape,
  moves: z.array(planMoveSchema),
  options: moveOptionsSchema.describe("What each move gets"),
  findings: z.array(findingSchema).describe("What keeps it from starting"),
  warnings: z.array(findingSchema),
  createdAt: z.iso.datetime(),
  startedAt: z.iso.datetime().nullable(),
  finishedAt: z.iso.datetime().nullable(),
});
export type PlanView = z.infer<typeof planSchema>;

export const planSummarySchema = planSchema.omit({
  moves: true,
  nodes: true,
  findings: true,
  warnings: true,
});
export type PlanSummary = z.infer<typeof planSummarySchema>;

export const reservationSchema = z.object({
  node: z.string(),
  kind: z.enum(["dedicated", "drained"]),
  keyspace: z.string(),
  key: z.string().nullable(),
  plan: z.string(),
  createdAt: z.iso.datetime(),
});
export type ReservationView = z.infer<typeof reservationSchema>;

import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import { nameSchema, pageSchema } from "../fields.ts";
import { moveErrorSchema, moveOptionsSchema, phaseSchema, stateSchema } from "../moves/move.ts";
import { optionsRequest } from "../moves/options.ts";
import { blueprintSchema, planGoalSchema, plannedMoveSchema, planStateSchema } from "./plan.ts";
import { planRequest } from "./request.ts";
import { planVerbs } from "./verbs.ts";

const errorSchema = moveErrorSchema.nullable();

const planMoveSchema = plannedMoveSchema.extend({
  state: z.enum(["planned", ...stateSchema.options]).describe("`planned` until it starts"),
  phase: phaseSchema.nullable(),
  copied: z.number().describe("From 0 to 1"),
  pauseMs: z.number().nullable(),
  waitingFor: z.string().nullable(),
  error: errorSchema,
});

const planSchema = z.object({
  id: z.string(),
  keyspace: z.string(),
  goal: planGoalSchema,
  origin: z.enum(["operator", "balancer"]),
  state: planStateSchema,
  aim: z.enum(["finish", "cancel", "rollback"]),
  pauseRequested: z.boolean(),
  cleanupRequested: z.boolean(),
  actions: z.array(z.enum(planVerbs)).describe("The verbs that are possible now and would change something"),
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

const planSummarySchema = planSchema.omit({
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

const verbRoute = (description: string) => ({ description, response: { 200: planSchema } });

export const planRoutes = {
  "POST /plans": {
    description: "Work out and check the moves toward a goal. Nothing moves yet",
    body: planRequest,
    response: { 201: planSchema },
  },
  "GET /plans": {
    description: "List plans, newest first",
    query: pageSchema().extend({ keyspace: nameSchema.optional(), state: planStateSchema.optional() }),
    response: { 200: z.array(planSummarySchema) },
  },
  "GET /plans/:id": { description: "A plan with its moves", response: { 200: planSchema } },
  "PATCH /plans/:id": {
    description: "Change the options of a plan's moves, also of those under way",
    body: optionsRequest,
    response: { 200: planSchema },
  },
  "POST /plans/:id/start": verbRoute("Run a plan as it was proposed, unless the map has changed"),
  "POST /plans/:id/pause": verbRoute("Start no more moves, and pause those under way"),
  "POST /plans/:id/resume": verbRoute("Go on with a paused or failed plan"),
  "POST /plans/:id/cutover": verbRoute("Let the moves that are ready switch"),
  "POST /plans/:id/cancel": verbRoute("Give up the moves that have not switched"),
  "POST /plans/:id/rollback": verbRoute(
    "Give up the moves that have not switched, and switch the others back",
  ),
  "POST /plans/:id/cleanup": verbRoute(
    "Drop the old copies, of the moves that have switched and of those that will",
  ),
  "GET /reservations": {
    description: "The dedicated and drained nodes, which rebalances leave alone",
    query: pageSchema(),
    response: { 200: z.array(reservationSchema) },
  },
  "DELETE /reservations/:name": {
    description: "Let rebalances use a node again",
    response: { 200: z.array(reservationSchema) },
  },
};

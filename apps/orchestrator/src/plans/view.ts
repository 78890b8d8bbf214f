import { optionsOf } from "@reshard/contract";
import {
  blueprintSchema,
  moveErrorSchema,
  moveOptionsSchema,
  type Plan,
  type PlanMove,
  type PlannedMove,
  phaseSchema,
  planGoalSchema,
  plannedMoveSchema,
  planStateSchema,
  stateSchema,
} from "@reshard/control";
import { findingSchema } from "@reshard/shardmap";
import { sum } from "@reshard/units";
import { optionsIn, secondsFor, whole } from "@reshard/worker";
import { z } from "zod";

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

function copiedOf(move: PlanMove | undefined): number {
  if (move?.switchedAt || move?.verification) return 1;
  const { bytes = 0, totalBytes = 0 } = move?.progress ?? {};
  return Math.min(1, Number(bytes) / Math.max(1, Number(totalBytes)));
}

function showMove(planned: PlannedMove, move: PlanMove | undefined): PlanView["moves"][number] {
  const { state = "planned", phase = null, pauseMs = null, error = null, progress } = move ?? {};
  const waitingFor = move?.finishedAt ? null : (progress?.waitingFor ?? null);
  return { ...planned, state, phase, copied: copiedOf(move), pauseMs, waitingFor, error };
}

export function showPlan(plan: Plan, started: Map<string, PlanMove>): PlanView {
  const { id, keyspace, goal, origin, state, waitingFor, error, blueprint, findings, warnings, orders } =
    plan;
  const moves = blueprint.moves.map((move) => showMove(move, started.get(move.id)));
  const count = (test: (move: PlanMove) => unknown) =>
    moves.flatMap((move) => started.get(move.id) ?? []).filter(test).length;
  const left = moves.map((move) => {
    const seconds = started.get(move.id)?.progress?.secondsLeft ?? move.estimate.seconds * (1 - move.copied);
    return { ...move, estimate: { ...move.estimate, seconds: move.copied < 1 ? seconds : 0 } };
  });
  const aim = orders?.aim ?? (state === "cancelled" ? "cancel" : "finish");
  return {
    ...{ id, keyspace, goal, origin, state, aim },
    pauseRequested: orders?.paused ?? false,
    cleanupRequested: orders?.cleanup ?? false,
    waitingFor,
    error,
    progress: {
      moves: moves.length,
      started: count(Boolean),
      switched: count((move) => move.switchedAt && !move.rolledBackAt),
      finished: count((move) => move.finishedAt),
      bytes: whole(sum(moves, (move) => Number(move.estimate.bytes) * move.copied)),
      secondsLeft: state === "running" && aim === "finish" ? secondsFor(left, blueprint.movesPerNode) : null,
    },
    ...blueprint,
    moves,
    options: optionsOf(optionsIn(plan)),
    findings,
    warnings,
    createdAt: plan.createdAt.toISOString(),
    startedAt: plan.startedAt?.toISOString() ?? null,
    finishedAt: plan.finishedAt?.toISOString() ?? null,
  };
}

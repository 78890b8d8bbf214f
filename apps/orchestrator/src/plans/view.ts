import type { PlanView } from "@reshard/contract";
import { optionsOf, type PlannedMove } from "@reshard/contract";
import type { Plan, PlanMove } from "@reshard/control";
import { sum, whole } from "@reshard/units";
import { optionsIn, secondsFor } from "@reshard/worker";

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

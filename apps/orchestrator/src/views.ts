import type { MoveView, PlannedMove, PlanView } from "@reshard/contract";
import { moveActions, optionsOf, planActions, secondsFor } from "@reshard/contract";
import type { MoveRow, Plan, PlanMove } from "@reshard/control";
import { sum, whole } from "@reshard/units";
// What the API shows of the control database's rows, where that takes more than leaving them as they are.
import { pick } from "es-toolkit";
import type { Serializable } from "./http/handlers.ts";

export function showMove(move: MoveRow): Serializable<MoveView> {
  return {
    ...pick(move, ["id", "keyspace"]),
    shards: move.shards.map((shard) => shard.id),
    ...pick(move, ["from", "to", "state", "phase", "goal", "attempt", "options", "progress", "verification"]),
    ...pick(move, ["pauseMs", "rollbackPauseMs", "handover", "rollbackHandover", "error"]),
    ...pick(move, ["pauseRequested", "approved", "createdAt", "switchedAt", "finishedAt"]),
    actions: moveActions(move),
  };
}

/** From 0 to 1. */
function copiedShare(move: PlanMove | undefined): number {
  if (move?.switchedAt || move?.verification) return 1;
  const { bytes = 0, totalBytes = 0 } = move?.progress ?? {};
  return Math.min(1, Number(bytes) / Math.max(1, Number(totalBytes)));
}

function showPlannedMove(planned: PlannedMove, move: PlanMove | undefined): PlanView["moves"][number] {
  const { state = "planned", phase = null, pauseMs = null, error = null, progress } = move ?? {};
  const waitingFor = move?.finishedAt ? null : (progress?.waitingFor ?? null);
  return { ...planned, state, phase, copied: copiedShare(move), pauseMs, waitingFor, error };
}

/** `movesById` has the moves that the plan has started, and may have those of other plans too. */
export function showPlan(plan: Plan, movesById: Map<string, PlanMove>): Serializable<PlanView> {
  const { state, blueprint, orders } = plan;
  const moves = blueprint.moves.map((move) => showPlannedMove(move, movesById.get(move.id)));
  const started = moves.flatMap((move) => movesById.get(move.id) ?? []);
  const left = moves.map((move) => {
    const seconds =
      movesById.get(move.id)?.progress?.secondsLeft ?? move.estimate.seconds * (1 - move.copied);
    return { ...move, estimate: { ...move.estimate, seconds: move.copied < 1 ? seconds : 0 } };
  });
  const aim = orders?.aim ?? (state === "cancelled" ? "cancel" : "finish");
  return {
    ...pick(plan, ["id", "keyspace", "goal", "origin", "state"]),
    aim,
    pauseRequested: orders?.paused ?? false,
    cleanupRequested: orders?.cleanup ?? false,
    actions: planActions(plan, started),
    ...pick(plan, ["waitingFor", "error"]),
    progress: {
      moves: moves.length,
      started: started.length,
      switched: started.filter((move) => move.switchedAt && !move.rolledBackAt).length,
      finished: started.filter((move) => move.finishedAt).length,
      bytes: whole(sum(moves, (move) => Number(move.estimate.bytes) * move.copied)),
      secondsLeft: state === "running" && aim === "finish" ? secondsFor(left, blueprint.movesPerNode) : null,
    },
    ...blueprint,
    moves,
    options: optionsOf(plan.options),
    ...pick(plan, ["findings", "warnings", "createdAt", "startedAt", "finishedAt"]),
  };
}

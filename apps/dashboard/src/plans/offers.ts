import type { PlanView } from "@reshard/contract";
import { counted, size } from "@reshard/units";
import { type Offer, offerIf } from "../parts/offer.ts";

function startQuestion({ keyspace, moves, estimate, options, change }: PlanView): string {
  return [
    `This runs ${counted(moves.length, "move")} in ${keyspace}, of about ${size(estimate.bytes)}.`,
    options.cutover === "auto"
      ? "Each cuts over by itself once it is verified."
      : "Each waits for your cutover.",
    options.retainMs === null
      ? "Old copies stay until you clean up."
      : "Old copies are dropped without asking.",
    change ? "It also changes the routing rule, which a rollback does not undo." : "",
  ].join(" ");
}

/** The verbs that would change something now. */
export function planOffers(plan: PlanView): Offer[] {
  const { state, aim, pauseRequested, cleanupRequested, progress, moves, options } = plan;
  if (plan.finishedAt) return [];
  if (state === "proposed")
    return [
      { verb: "start", question: startQuestion(plan) },
      { verb: "cancel", question: "The plan is given up. Nothing has moved." },
    ];
  const ready = moves.filter((move) => move.state === "ready").length;
  const arrived = state === "switched" || (progress.switched === moves.length && !plan.change && !plan.home);
  const underWay = aim === "rollback" || (aim === "finish" && !arrived);
  const kept = aim !== "rollback" && !cleanupRequested && moves.some((move) => move.phase === "retain");
  // A move that is done has dropped its old copy.
  const dropped = moves.some((move) => move.state === "done");
  return [
    offerIf(pauseRequested || state === "failed", "resume"),
    offerIf(
      ready > 0 && aim === "finish" && !pauseRequested,
      "cutover",
      `Every move that is ready (now ${ready}) switches to its new node. Writes to its shards wait for up to ${options.maxPauseMs} ms.`,
    ),
    offerIf(underWay && !pauseRequested, "pause"),
    offerIf(
      aim === "finish" && (!arrived || state === "failed"),
      "cancel",
      "The moves that have not switched are given up, and their copies dropped. The others stay switched.",
    ),
    offerIf(
      kept && !dropped,
      "rollback",
      "The moves that have switched go back, with every write made since, and the others are given up. The new copies are dropped.",
    ),
    offerIf(
      kept,
      "cleanup",
      "The old copies are dropped for good, now and as later moves switch. The plan can then no longer be rolled back.",
    ),
  ].flat();
}

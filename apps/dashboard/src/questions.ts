import type { MoveView, PlanVerb, PlanView } from "@reshard/contract";
import { counted, size } from "@reshard/units";
import { shardsText } from "./parts/text.ts";
// What the dashboard asks before it sends a verb. A verb with no question is sent at once.

export type Questions = Partial<Record<PlanVerb, string>>;

export function moveQuestions({ goal, from, to, keyspace, shards: ids, options }: MoveView): Questions {
  const shards = `${shardsText(ids)} of ${keyspace}`;
  const pause = `Writes wait for up to ${options.maxPauseMs} ms.`;
  const rollingBack = goal === "rollback";
  return {
    cutover: `${rollingBack ? from : to} becomes the owner of ${shards}. ${pause}`,
    cancel: `The copy on ${to} is dropped, and ${from} stays the owner of ${shards}.`,
    rollback: `${from} becomes the owner of ${shards} again, with every write made since the cutover, and the copy on ${to} is dropped. ${pause}`,
    cleanup: `${rollingBack ? "The rollback is given up. " : ""}The old copy of ${shards} on ${from} is dropped for good. The move can then no longer be rolled back.`,
  };
}

export function planQuestions(plan: PlanView): Questions {
  const ready = plan.moves.filter((move) => move.state === "ready").length;
  return {
    start: startQuestion(plan),
    cutover: `Every move that is ready (now ${ready}) switches to its new node. Writes to its shards wait for up to ${plan.options.maxPauseMs} ms.`,
    cancel: plan.startedAt
      ? "The moves that have not switched are given up, and their copies dropped. The others stay switched."
      : "The plan is given up. Nothing has moved.",
    rollback:
      "The moves that have switched go back, with every write made since, and the others are given up. The new copies are dropped.",
    cleanup:
      "The old copies are dropped for good, now and as later moves switch. The plan can then no longer be rolled back.",
  };
}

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

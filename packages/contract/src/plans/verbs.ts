import { ReshardError } from "@reshard/shardmap";
import type { Move, MoveError } from "../moves/move.ts";
import { type Verb, verbs } from "../moves/verbs.ts";
import type { Blueprint, Orders, PlanState } from "./plan.ts";

// The state machine of a plan. A verb changes the plan's orders, and the worker carries those out move by move.

export const planVerbs = ["start", ...verbs] as const;
export type PlanVerb = (typeof planVerbs)[number];

/** What the rules need to know of a plan. */
interface PlanStatus {
  state: PlanState;
  blueprint: Blueprint;
  /** null until it starts. */
  orders: Orders | null;
  /** How far the change of the routing rule or of the home has come. */
  change: "begun" | "made" | null;
  /** What stopped the plan itself, as against one of its moves. */
  fault: MoveError | null;
  finishedAt: Date | null;
}

/** What the rules need to know of a move that the plan has started. */
type MoveStatus = Pick<Move, "id" | "state" | "phase" | "goal" | "approved" | "switchedAt">;

export const firstOrders: Orders = {
  aim: "finish",
  paused: false,
  resuming: false,
  cleanup: false,
  approved: [],
  skipped: [],
};

export const wasEndedByHand = (move: MoveStatus): boolean =>
  move.goal === "cancel" || move.goal === "rollback";

/** The new orders, "repeat" if the verb has taken effect, or why it is not possible. */
type Rule = (
  plan: PlanStatus,
  orders: Orders,
  moves: MoveStatus[],
) => Partial<Orders> | "repeat" | { not: string };

const ENDED = { not: "it has ended" };
const UNPAUSED = { paused: false, resuming: true };

/** Whether the rule or the home has yet to change. */
export const isToChange = ({ blueprint, change }: PlanStatus): boolean =>
  Boolean(blueprint.change || blueprint.home) && change !== "made";

/** Whether every shard is where the plan wants it, and the rule and the home as it wants them. */
const hasArrived = (plan: PlanStatus, moves: MoveStatus[]) =>
  moves.filter((move) => move.switchedAt).length === plan.blueprint.moves.length && !isToChange(plan);

const rules: Record<Verb, Rule> = {
  pause(plan, { aim, paused }, moves) {
    if (plan.finishedAt || aim === "cancel") return ENDED;
    if (aim === "finish" && hasArrived(plan, moves)) return { not: "all its moves have switched" };
    return paused ? "repeat" : { paused: true, resuming: false };
  },
  resume(plan, _, moves) {
    return plan.finishedAt
      ? ENDED
      : { ...UNPAUSED, skipped: moves.filter(wasEndedByHand).map(({ id }) => id) };
  },
  cutover(plan, { aim, paused }, moves) {
    if (aim !== "finish" || paused) return { not: paused ? "it is paused" : `it was told to ${aim}` };
    const approved = moves.filter(({ state }) => state === "ready").map(({ id }) => id);
    if (approved.length > 0) return { approved };
    return moves.some((move) => move.approved) || hasArrived(plan, moves)
      ? "repeat"
      : { not: "no move is ready" };
  },
  cancel(plan, { aim }, moves) {
    if (plan.state === "cancelled") return "repeat";
    if (plan.finishedAt) return ENDED;
    if (aim === "finish" && !plan.fault && hasArrived(plan, moves))
      return { not: "all its moves have switched" };
    return { ...UNPAUSED, aim: "cancel" };
  },
  rollback(plan, { aim }, moves) {
    if (plan.state === "rolled-back") return "repeat";
    if (plan.finishedAt) return ENDED;
    const cleaned = moves.find((move) => move.goal === "cleanup");
    if (cleaned && aim !== "rollback") return { not: `move ${cleaned.id} has been cleaned up` };
    return { ...UNPAUSED, aim: "rollback", cleanup: false };
  },
  cleanup(plan, { aim }) {
    if (plan.finishedAt) return "repeat";
    if (aim === "rollback") return { not: "it is being rolled back" };
    return { cleanup: true };
  },
};

/** The verbs to offer now. Each is accepted, and has something to act on. */
export function planActions(plan: PlanStatus, moves: MoveStatus[]): PlanVerb[] {
  const { orders } = plan;
  if (plan.finishedAt) return [];
  if (!orders) return ["start", "cancel"];
  const keepsOldCopies =
    orders.aim !== "rollback" && !orders.cleanup && moves.some(({ phase }) => phase === "retain");
  const hasEffect: Record<Verb, boolean> = {
    resume: orders.paused || plan.state === "failed",
    cutover: true,
    pause: true,
    cancel: orders.aim === "finish",
    rollback: keepsOldCopies,
    cleanup: keepsOldCopies,
  };
  return verbs.filter((verb) => {
    const outcome = rules[verb](plan, orders, moves);
    return hasEffect[verb] && outcome !== "repeat" && !("not" in outcome);
  });
}

export function wrongState(verb: string, plan: PlanStatus, why: string, hint: string): ReshardError {
  return new ReshardError(
    "wrong-state",
    `${verb} is not possible for a plan that is ${plan.state}: ${why}`,
    hint,
  );
}

/** The plan's orders after `verb`, or null if they stay as they are. */
export function ordersAfter(verb: Verb, plan: PlanStatus, moves: MoveStatus[]): Orders | null {
  const { orders } = plan;
  if (!orders)
    throw wrongState(verb, plan, "it has not started", "A proposed plan can be started or cancelled.");
  const outcome = rules[verb](plan, orders, moves);
  if (outcome === "repeat") return null;
  if (!("not" in outcome)) return { ...orders, ...outcome };
  const possible = planActions(plan, moves);
  const hint =
    possible.length > 0 ? `Possible now: ${possible.join(", ")}.` : "Nothing more can be asked of this plan.";
  throw wrongState(verb, plan, outcome.not, hint);
}

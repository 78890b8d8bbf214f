import type { Orders, Verb } from "@reshard/contract";
import type { Plan, PlanMove } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";

export const firstOrders: Orders = {
  aim: "finish",
  paused: false,
  resuming: false,
  cleanup: false,
  approved: [],
  skipped: [],
};

export const wasEndedByHand = (move: PlanMove): boolean => move.goal === "cancel" || move.goal === "rollback";

/** The new orders, "repeat" if the verb has taken effect, or why it is not possible. */
type Rule = (plan: Plan, orders: Orders, moves: PlanMove[]) => Partial<Orders> | "repeat" | { not: string };

const ENDED = { not: "it has ended" };
const go = { paused: false, resuming: true };

/** Whether the rule or the home has yet to change. */
export const isToChange = ({ blueprint, change }: Plan): boolean =>
  Boolean(blueprint.change || blueprint.home) && change !== "made";

/** Whether every shard is where the plan wants it, and the rule and the home as it wants them. */
const hasArrived = (plan: Plan, moves: PlanMove[]) =>
  moves.filter((move) => move.switchedAt).length === plan.blueprint.moves.length && !isToChange(plan);

const rules: Record<Verb, Rule> = {
  pause(plan, { aim, paused }, moves) {
    if (plan.finishedAt || aim === "cancel") return ENDED;
    if (aim === "finish" && hasArrived(plan, moves)) return { not: "all its moves have switched" };
    return paused ? "repeat" : { paused: true, resuming: false };
  },
  resume(plan, _, moves) {
    return plan.finishedAt ? ENDED : { ...go, skipped: moves.filter(wasEndedByHand).map(({ id }) => id) };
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
    return { ...go, aim: "cancel" };
  },
  rollback(plan, { aim }, moves) {
    if (plan.state === "rolled-back") return "repeat";
    if (plan.finishedAt) return ENDED;
    const cleaned = moves.find((move) => move.goal === "cleanup");
    if (cleaned && aim !== "rollback") return { not: `move ${cleaned.id} has been cleaned up` };
    return { ...go, aim: "rollback", cleanup: false };
  },
  cleanup(plan, { aim }) {
    if (plan.finishedAt) return "repeat";
    if (aim === "rollback") return { not: "it is being rolled back" };
    return { cleanup: true };
  },
};

export function wrongState(verb: string, plan: Plan, why: string, hint: string): ReshardError {
  return new ReshardError(
    "wrong-state",
    `${verb} is not possible for a plan that is ${plan.state}: ${why}`,
    hint,
  );
}

/** The plan's orders after `verb`, or null if they stay as they are. */
export function ordersAfter(verb: Verb, plan: Plan, moves: PlanMove[]): Orders | null {
  const { orders } = plan;
  if (!orders)
    throw wrongState(verb, plan, "it has not started", "A proposed plan can be started or cancelled.");
  const outcome = rules[verb](plan, orders, moves);
  if (outcome === "repeat") return null;
  if (!("not" in outcome)) return { ...orders, ...outcome };
  const possible = Object.entries(rules).flatMap(([other, rule]) => {
    const result = rule(plan, orders, moves);
    return result === "repeat" || "not" in result ? [] : other;
  });
  const hint =
    possible.length > 0 ? `Possible now: ${possible.join(", ")}.` : "Nothing more can be asked of this plan.";
  throw wrongState(verb, plan, outcome.not, hint);
}

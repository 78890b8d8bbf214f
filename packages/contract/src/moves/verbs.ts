// The state machine of a move: what each of the operator's verbs changes in each state.
import { ReshardError } from "@reshard/shardmap";
import { isFinished, type Move } from "./move.ts";

/** What an operator can ask of a move or a plan. Those that carry it on come first, and those that end it last. */
export const verbs = ["resume", "cutover", "pause", "cancel", "rollback", "cleanup"] as const;
export type Verb = (typeof verbs)[number];

type Status = Pick<
  Move,
  | "state"
  | "goal"
  | "pauseRequested"
  | "approved"
  | "inDoubt"
  | "switchedAt"
  | "rolledBackAt"
  | "reverseStreamFault"
>;
export type Change = Partial<Pick<Move, "state" | "goal" | "pauseRequested" | "approved">> & {
  error?: null;
  reverseStreamFault?: null;
};

/** The change that a verb makes, "repeat" if it has already taken effect, or null if it is not possible. */
type Rule = (move: Status, held: boolean) => Change | "repeat" | null;

const stopped = (move: Status) => move.state === "paused" || move.state === "failed";

/** The move has switched, and has not switched back. */
export const targetOwns = (move: Status): boolean => move.switchedAt !== null && move.rolledBackAt === null;

/** A cutover, or that of a rollback, is still to come. */
export const headsForCutover = (move: Status): boolean =>
  !isFinished(move.state) &&
  (move.goal === "move" ? move.switchedAt === null : move.goal === "rollback" && targetOwns(move));

/** Sets the goal, and lets the move run toward it. */
function setGoal(move: Status, goal: Move["goal"]): Change | "repeat" {
  if (move.goal === goal && !stopped(move) && !move.pauseRequested) return "repeat";
  return { goal, state: "running", pauseRequested: false, error: null };
}

const rules: Record<Verb, Rule> = {
  pause(move, held) {
    if (!headsForCutover(move)) return null;
    if (move.state === "paused" || (held && move.pauseRequested)) return "repeat";
    return held ? { pauseRequested: true } : { pauseRequested: true, state: "paused" };
  },
  resume(move) {
    if (isFinished(move.state)) return null;
    if (move.reverseStreamFault && move.goal === "move")
      return { state: "switched", error: null, reverseStreamFault: null };
    if (!stopped(move)) return move.pauseRequested ? { pauseRequested: false } : "repeat";
    const retained = move.goal === "move" && targetOwns(move);
    return { state: retained ? "switched" : "running", pauseRequested: false, error: null };
  },
  cutover(move) {
    if (move.state === "ready" && headsForCutover(move)) return move.approved ? "repeat" : { approved: true };
    if (move.goal === "cancel" || move.goal === "rollback") return null;
    return move.switchedAt || (move.approved && !stopped(move)) ? "repeat" : null;
  },
  cancel(move) {
    if (move.state === "cancelled") return "repeat";
    return move.switchedAt || isFinished(move.state) ? null : setGoal(move, "cancel");
  },
  rollback(move) {
    if (move.state === "rolled-back") return "repeat";
    return !move.switchedAt || move.goal === "cleanup" || isFinished(move.state)
      ? null
      : setGoal(move, "rollback");
  },
  cleanup(move) {
    if (isFinished(move.state)) return "repeat";
    if (targetOwns(move)) return setGoal(move, "cleanup");
    // A cancelled or rolled-back move is already cleaning up, and must keep its goal.
    return move.goal === "cancel" || move.rolledBackAt ? setGoal(move, move.goal) : null;
  },
};

/**
 * The verbs to offer now. Each is accepted and changes something. Left out are `pause` for a move that has
 * stopped anyway, and a verb toward the goal that the move already has, which does the same as `resume`.
 */
export const moveActions = (move: Status): Verb[] =>
  verbs.filter((verb) => {
    const change = rules[verb](move, true);
    return change && change !== "repeat" && change.goal !== move.goal && !(verb === "pause" && stopped(move));
  });

/** Whether the verb has to wait for a cutover that may be committing, as its effect depends on who owns the shards. */
export const awaitsOutcome = (verb: Verb, move: Status): boolean =>
  move.inDoubt && (verb === "cancel" || verb === "cleanup" || verb === "pause");

export const inDoubtError = (action: string): ReshardError =>
  new ReshardError(
    "cutover-in-doubt",
    `Cannot ${action} now: a cutover may be committing`,
    "Try again in a moment. If this lasts, make the node that gives up the shards reachable.",
  );

/** What `verb` changes, or null if it has already taken effect. `held` says that a live lease exists. */
export function applyVerb(verb: Verb, move: Status, held: boolean): Change | null {
  if (awaitsOutcome(verb, move)) throw inDoubtError(verb);
  const outcome = rules[verb](move, held);
  if (outcome) return outcome === "repeat" ? null : outcome;
  const possible = moveActions(move);
  const goal = move.goal === "move" || isFinished(move.state) ? "" : ` (toward ${move.goal})`;
  throw new ReshardError(
    "wrong-state",
    `${verb} is not possible for a move that is ${move.state}${goal}`,
    possible.length ? `Possible now: ${possible.join(", ")}.` : "Nothing more can be asked of this move.",
  );
}

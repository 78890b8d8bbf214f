import type { Move, MoveError, Orders, Verb } from "@reshard/contract";
import { headsForCutover, isToChange, wasEndedByHand } from "@reshard/contract";
import type { Plan, PlanChanges, PlanMove } from "@reshard/control";

export type RunningPlan = Plan & { orders: Orders };

/** Whether a move is working its nodes. One that only follows the stream, ready or switched, is not. */
export function isBusy({ state, approved, options }: Pick<Move, "state" | "approved" | "options">): boolean {
  if (state === "ready") return approved;
  return state === "switched" ? options.retainMs === 0 : state === "queued" || state === "running";
}

/** How many moves each node has at work, of any keyspace. */
export class Traffic {
  readonly #counts = new Map<string, number>();
  readonly #limit: number;

  constructor(moves: Move[], limit: number) {
    this.#limit = limit;
    for (const move of moves.filter(isBusy)) this.add(move);
  }

  admits({ from, to }: Pick<Move, "from" | "to">): boolean {
    return [from, to].every((node) => (this.#counts.get(node) ?? 0) < this.#limit);
  }

  add({ from, to }: Pick<Move, "from" | "to">): void {
    for (const node of [from, to]) this.#counts.set(node, (this.#counts.get(node) ?? 0) + 1);
  }
}

/** What a move has yet to be told. */
function verbFor({ aim, paused, resuming, cleanup, approved }: Orders, move: PlanMove): Verb | undefined {
  const { state, goal, switchedAt } = move;
  const stopped = state === "paused" || state === "failed" || move.pauseRequested;
  const retained = goal === "move" && switchedAt !== null;
  if (move.finishedAt) return undefined;
  if (aim !== "finish" && goal === "move" && !switchedAt) return "cancel";
  if (resuming && stopped) return "resume";
  if (cleanup && retained) return "cleanup";
  if (paused) return headsForCutover(move) && !stopped ? "pause" : undefined;
  if (aim === "rollback" && retained) return "rollback";
  return state === "ready" && !move.approved && approved.includes(move.id) ? "cutover" : undefined;
}

/** The verbs to give now. Those that make work wait their turn, as new moves do. */
export function commandsFor(
  orders: Orders,
  moves: PlanMove[],
  traffic: Traffic,
): { id: string; verb: Verb }[] {
  return moves.flatMap((move) => {
    const verb = verbFor(orders, move);
    if (!verb) return [];
    if (["cutover", "rollback", "cleanup"].includes(verb) && !isBusy(move)) {
      // While it waited, its old copy's time could run out.
      const isUrgent = verb === "rollback" && move.options.retainMs !== null;
      if (!isUrgent && !traffic.admits(move)) return [];
      traffic.add(move);
    }
    return { id: move.id, verb };
  });
}

/** The first failure, after which the plan starts no more moves. */
export function failureOf({ fault, orders }: RunningPlan, moves: PlanMove[]): MoveError | null {
  if (fault) return fault;
  for (const move of moves) {
    const name = `Move ${move.id} from ${move.from} to ${move.to}`;
    if (move.state === "failed" && move.error && !verbFor(orders, move))
      return { ...move.error, message: `${name} failed: ${move.error.message}` };
    if (orders.aim === "finish" && wasEndedByHand(move) && !orders.skipped.includes(move.id)) {
      const hint = "Resume the plan to go on without that move, or cancel it.";
      return { code: "move-abandoned", message: `${name} was told to ${move.goal}`, hint };
    }
  }
  return null;
}

/** Where the plan stands. `lack` is what keeps its next move from starting. */
export function statusOf(plan: RunningPlan, moves: PlanMove[], lack: string | null): PlanChanges {
  const { orders, blueprint, change } = plan;
  const error = failureOf(plan, moves);
  const stand = (state: Plan["state"], waitingFor: string | null = null) => ({ state, error, waitingFor });
  const open = moves.filter((move) => !move.finishedAt);
  if (error) return stand("failed");
  if (change === "begun") return stand("running");
  const due = open.map((move) => verbFor(orders, move)).find(Boolean);
  if (due)
    return stand("running", `a turn for ${due}, with ${blueprint.movesPerNode} moves at work on a node`);
  if (open.some(isBusy)) return stand("running", lack);
  if (orders.paused) return stand("paused");
  if (open.some(({ state }) => state === "ready")) return stand("ready", "the operator to ask for cutover");
  const paused = open.find(({ state }) => state === "paused");
  if (paused) return stand("running", `move ${paused.id} to be resumed`);

  const finished = open.length === 0;
  if (orders.aim === "rollback" && moves.every(({ state }) => state !== "done"))
    return { ...stand("rolled-back"), finished };
  if (orders.aim !== "finish") return { ...stand("cancelled"), finished };
  if (moves.length < blueprint.moves.length) return stand("running", lack);
  if (!finished)
    return stand("switched", isToChange(plan) ? "cleanup, which its last step must follow" : null);
  return isToChange(plan) ? stand("running") : { ...stand("done"), finished };
}

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isToChange, plainError } from "@reshard/contract";
import { type Control, type Plan, type PlanMove, SWEEP_MS } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { hasTransientCode, ReshardError } from "@reshard/shardmap";
import type { OperationContext } from "../runner/handlers.ts";
import { findDelay, makeChange } from "./change.ts";
import { commandsFor, failureOf, type RunningPlan, statusOf, Traffic } from "./decide.ts";
import { chooseLaunches, ifUnchanged, launch } from "./launch.ts";

/** How soon a plan is tried again after a fault, and checks on what sends no notification: its window, and the nodes. */
const POLL_MS = 600;

/** Whether the next step waits for a change of the plan or of a move, or for `POLL_MS` as this one was held up. */
type Next = "on change" | "after backoff";

/** Advances a plan until it has ended. Each step starts from what is stored, so another process can take over. */
export async function runPlan(id: string, { control, signal }: OperationContext): Promise<void> {
  using watch = control.changes.watch(["plans", "moves"]);
  while (!signal.aborted) {
    const plan = await control.plans.find(id);
    if (!plan?.orders || plan.finishedAt) return;
    const next = await advance(control, { ...plan, orders: plan.orders });
    if (next === "after backoff") await sleep(POLL_MS, undefined, { signal });
    else await watch.next(signal, plan.state === "running" ? POLL_MS : SWEEP_MS);
  }
}

export async function advance(control: Control, plan: RunningPlan): Promise<Next> {
  const { orders, blueprint } = plan;
  const started = await control.plans.movesOf(plan);
  const moves = blueprint.moves.flatMap((move) => started.get(move.id) ?? []);
  const waiting = blueprint.moves.filter((move) => !started.has(move.id));
  const told = await giveCommands(control, plan, moves);
  if (told !== "nothing") return told === "all" ? "on change" : "after backoff";

  const goesOn = orders.aim === "finish" && !orders.paused && !failureOf(plan, moves);
  const changeFirst = blueprint.change?.when === "before";
  const isCleared = waiting.length === 0 && moves.every((move) => move.finishedAt);
  const changeIsDue = isToChange(plan) && (changeFirst || isCleared);
  if (plan.change === "begun" || (goesOn && changeIsDue)) return change(control, plan);

  const { chosen, lack } =
    goesOn && waiting.length > 0 ? await chooseLaunches(control, plan, waiting) : { chosen: [], lack: null };
  if (chosen.length === 0) {
    await record(control, plan, moves, lack);
    return "on change";
  }
  const outcomes = await Promise.allSettled(chosen.map((move) => launch(control, plan, move)));
  for (const [index, outcome] of outcomes.entries()) {
    // A process that had the plan before may have started it meanwhile.
    if (outcome.status === "fulfilled" || (await control.moves.find(chosen[index]?.id ?? ""))) continue;
    await stumble(control, plan, outcome.reason);
    return "after backoff";
  }
  if (plan.state !== "running" || plan.waitingFor)
    await control.plans.update(plan, { state: "running", error: null, waitingFor: null });
  return "on change";
}

async function stumble(control: Control, plan: Plan, error: unknown): Promise<void> {
  if (error instanceof ReshardError && !hasTransientCode(error)) {
    const fault = plainError(error);
    const change = plan.change === "begun" ? null : plan.change;
    await control.plans.update(plan, { state: "failed", fault, error: fault, waitingFor: null, change });
    return;
  }
  // A handover that was not ready has changed nothing, so the plan may still be paused or cancelled.
  const change = error instanceof ReshardError && error.code === "home-not-ready" ? null : plan.change;
  await control.plans.update(plan, { waitingFor: `a fault to pass: ${messageOf(error)}`, change });
  if (!(error instanceof ReshardError)) throw error;
}

async function giveCommands(
  control: Control,
  plan: RunningPlan,
  moves: PlanMove[],
): Promise<"nothing" | "some" | "all"> {
  const { orders } = plan;
  const commands = commandsFor(
    orders,
    moves,
    new Traffic(await control.moves.unfinished(), plan.blueprint.movesPerNode),
  );
  if (commands.length === 0 && !orders.resuming) return "nothing";
  let waitingFor: string | null = null;
  await ifUnchanged(control, plan, async () => {
    for (const { id, verb } of commands) {
      // The move may have passed its commit point since it was read, or stay in doubt for as long as a node is away.
      await control.moves.command(id, verb).catch((error) => {
        if (!(error instanceof ReshardError)) throw error;
        waitingFor ??= `move ${id} to accept ${verb}: ${error.message}`;
      });
    }
    const approved = orders.approved.filter(
      (id) => !commands.some((told) => told.id === id && told.verb === "cutover"),
    );
    await control.plans.update(plan, { orders: { ...orders, resuming: false, approved }, waitingFor });
  });
  return waitingFor ? "some" : "all";
}

async function change(control: Control, plan: Plan): Promise<Next> {
  const waitingFor = plan.change ? undefined : await findDelay(control, plan);
  if (waitingFor) {
    if (plan.waitingFor !== waitingFor) await control.plans.update(plan, { state: "running", waitingFor });
    return "after backoff";
  }
  const begun = plan.change
    ? plan
    : await control.plans.update(plan, { change: "begun", state: "running", waitingFor: null });
  if (!begun) return "on change";
  try {
    await makeChange(control, begun);
  } catch (error) {
    await stumble(control, begun, error);
    return "after backoff";
  }
  await control.plans.amend(plan.id, () => ({ change: "made" }));
  return "on change";
}

async function record(
  control: Control,
  plan: RunningPlan,
  moves: PlanMove[],
  lack: string | null,
): Promise<void> {
  const status = statusOf(plan, moves, lack);
  const { state, waitingFor, error } = plan;
  const stored = JSON.parse(JSON.stringify(status.error));
  if (
    !status.finished &&
    isDeepStrictEqual([state, waitingFor, error], [status.state, status.waitingFor, stored])
  )
    return;
  const { reserve } = plan.blueprint;
  if (reserve && (status.state === "cancelled" || status.state === "rolled-back"))
    await control.plans.reservations.release(reserve.node, plan.id);
  await control.plans.update(plan, status);
}

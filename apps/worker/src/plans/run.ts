import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isToChange, plainError } from "@reshard/contract";
import { type Control, type Plan, type PlanMove, SWEEP_MS } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { hasCode, hasTransientCode, ReshardError, traitsOf } from "@reshard/shardmap";
import { changeHome, findObstacle } from "../keyspaces/home/index.ts";
import { reshape } from "../keyspaces/routing.ts";
import type { OperationContext } from "../runner/handlers.ts";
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
    else await watch.next(signal, ["running", "ready"].includes(plan.state) ? POLL_MS : SWEEP_MS);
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
    await recordStatus(control, plan, moves, lack);
    return "on change";
  }
  const outcomes = await Promise.allSettled(chosen.map((move) => launch(control, plan, move)));
  for (const [index, outcome] of outcomes.entries()) {
    // A process that had the plan before may have started it meanwhile.
    if (outcome.status === "fulfilled" || (await control.moves.find(chosen[index]?.id ?? ""))) continue;
    await recordFailure(control, plan, outcome.reason);
    return "after backoff";
  }
  if (plan.state !== "running" || plan.waitingFor)
    await control.plans.update(plan, { state: "running", error: null, waitingFor: null });
  return "on change";
}

/** A fatal error fails the plan. After any other it waits, and says for what. */
async function recordFailure(control: Pick<Control, "plans">, plan: Plan, error: unknown): Promise<void> {
  if (error instanceof ReshardError && !hasTransientCode(error)) {
    const fault = plainError(error);
    const change = plan.change === "begun" ? null : plan.change;
    await control.plans.update(plan, { state: "failed", fault, error: fault, waitingFor: null, change });
    return;
  }
  // A change of home that was not ready has changed nothing, so the plan may still be paused or cancelled.
  const change = hasCode(error, "home-not-ready") ? null : plan.change;
  await control.plans.update(plan, { waitingFor: `a fault to pass: ${messageOf(error)}`, change });
  if (!(error instanceof ReshardError)) throw error;
}

/** Passes the plan's orders on to its moves. Says whether they accepted all, or there was nothing to pass on. */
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
    await recordFailure(control, begun, error);
    return "after backoff";
  }
  await control.plans.amend(plan.id, () => ({ change: "made" }));
  return "on change";
}

async function recordStatus(
  control: Pick<Control, "plans">,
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

/** What the plan's change of the routing rule or of the home has to wait for. */
async function findDelay(control: Control, { keyspace, blueprint }: Plan): Promise<string | undefined> {
  if (blueprint.home) return findObstacle(control, keyspace, blueprint.home);
  const [move] = await control.moves.unfinished(keyspace);
  return move && `move ${move.id} to be cleaned up, as the rule cannot change before`;
}

/** Changes the routing rule or the home. It is safe to repeat. */
async function makeChange(control: Control, plan: Plan): Promise<void> {
  const { keyspace, blueprint } = plan;
  const { home, change, generation } = blueprint;
  if (change) await reshape(control, keyspace, change.rule, generation);
  if (!home) return;
  // The operator may have named a home meanwhile.
  const { layout } = await control.keyspaces.get(keyspace);
  if (traitsOf(layout).home !== blueprint.reserve?.node) return;
  const { maxPauseMs, ignoreStandbys } = plan.options;
  await changeHome(control, keyspace, home, { maxPauseMs, ignoreStandbys });
}

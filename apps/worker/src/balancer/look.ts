import { randomUUID } from "node:crypto";
import { settingsIn } from "@reshard/contract";
import { type Balancer, type CheckOutcome, type Control, withdrawPlan } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { deliberate, describeWindow, isWithin, ReshardError } from "@reshard/shardmap";
import { isSettled, startPlan } from "../plans/commands.ts";
import { draftFrom } from "../plans/draft.ts";
import { forecast } from "../plans/forecast.ts";
import { rebalance } from "../plans/goals.ts";
import { readSituation } from "../plans/situation.ts";
import type { OperationContext } from "../runner/handlers.ts";
import { measure } from "../stats/measure.ts";
import { findOvergrown, splitOne, withSettling } from "./choose.ts";

/** Checks a keyspace's balance, and records the outcome and when the next check is due. */
export async function runBalancer(subject: string, { control, signal }: OperationContext): Promise<void> {
  const balancer = await control.balancers.find(subject);
  if (!balancer) return;
  const outcome = await look(control, balancer, signal).catch((error) => {
    signal.throwIfAborted();
    return { streak: 0, note: `its last look failed: ${messageOf(error)}` };
  });
  await control.balancers.record(balancer, outcome, settingsIn(balancer).interval);
}

/** One look at a keyspace, which may propose a plan or start one. */
async function look(control: Control, balancer: Balancer, signal: AbortSignal): Promise<CheckOutcome> {
  const { keyspace } = balancer;
  const settings = settingsIn(balancer);
  const busy = await findBusy(control, keyspace);
  if (busy) return { streak: 0, note: `waiting for ${busy}` };

  await measure(control, keyspace, { signal });
  const situation = await withSettling(control, await readSituation(control, keyspace), settings);
  const [fault] = situation.measurement.faults;
  if (fault) return { streak: 0, note: `waiting for node ${fault.node}: ${fault.message}` };
  if (settings.by === "load" && situation.measurement.shards.some(({ rates }) => rates !== "current"))
    return { streak: 0, note: "waiting for rates that no move has disturbed" };

  const outline = await rebalance(control, situation, settings);
  const overgrown = findOvergrown(situation, settings);
  const { skew } = forecast(situation, outline, settings.by);
  const quietMs = await control.balancers.quietMs(balancer);
  const weigh = (need = outline.need ?? null) =>
    deliberate({ ...settings, cooldownMs: settings.cooldown }, balancer.streak, { skew, need, quietMs });
  const { act, streak, note } = weigh(overgrown[0] && `shard ${overgrown[0].id} has outgrown its limit`);

  let plan = balancer.plan ? await control.plans.find(balancer.plan) : undefined;
  if (plan?.state === "proposed") {
    const stands = act && settings.mode === "propose" && plan.blueprint.version === situation.map.version;
    if (stands) return { streak, note: `${note}: plan ${plan.id} waits for you` };
    await withdrawPlan(control, plan.id);
    // Withdrawing is not the operator's refusal, and starts no cooldown.
    await control.balancers.record(balancer, { plan: null });
  }
  if (!act) return { streak, note };
  if (settings.mode === "run" && settings.window && !isWithin(settings.window, new Date()))
    return { streak, note: `${note}: waiting for its window, ${describeWindow(settings.window)}` };

  const splits = await splitOne(control, situation, overgrown);
  if (!splits && !weigh().act) return { streak: 0, note: `${note}, and has too few keys to be split` };
  const request = { ...settings, keyspace, goal: "rebalance" as const };
  const draft = await draftFrom(control, situation, splits ?? outline, request);
  const id = randomUUID();
  if (!(await control.balancers.record(balancer, { plan: id }))) return {};
  plan = await control.plans.create({
    ...draft,
    id,
    goal: splits ? "split" : "rebalance",
    origin: "balancer",
  });
  if (settings.mode === "propose") return { streak, note: `${note}: plan ${id} waits for you` };
  try {
    await startPlan(control, id);
    return { streak: 0, note: `${note}: started plan ${id}` };
  } catch (error) {
    if (!(error instanceof ReshardError)) throw error;
    await withdrawPlan(control, id);
    return { streak: 0, note: `plan ${id} was refused: ${error.message}` };
  }
}

async function findBusy(control: Control, keyspace: string): Promise<string | undefined> {
  const plan = (await control.plans.underWay(keyspace)).find((found) => !isSettled(found));
  if (plan) return `plan ${plan.id}, which is ${plan.state}`;
  const move = (await control.moves.unfinished(keyspace)).find((found) => found.state !== "switched");
  return move && `move ${move.id}, which is ${move.state}`;
}

import { randomUUID } from "node:crypto";
import type { Balancer, Control, LookOutcome, Plan } from "@reshard/control";
import { baseCount, deliberate, describeWindow, isWithin, ReshardError } from "@reshard/shardmap";
import { amend, isSettled, startPlan } from "../plans/commands.ts";
import { draftFrom } from "../plans/draft.ts";
import { forecast } from "../plans/forecast.ts";
import { rebalance } from "../plans/goals.ts";
import type { Outline } from "../plans/outline.ts";
import { split } from "../plans/rule-goals.ts";
import { readSituation, type Situation } from "../plans/situation.ts";
import { measure } from "../stats/measure.ts";
import { type BalancerSettings, settingsIn } from "./settings.ts";

/** A shard that has moved stays for this many cooldowns. */
const SETTLING = 4;

export const withdraw = (control: Control, id: string): Promise<Plan> =>
  amend(control, id, ({ state }) => (state === "proposed" ? { state: "cancelled", finished: true } : null));

/** One look at a keyspace, which may propose a plan or start one. */
export async function look(control: Control, balancer: Balancer, signal: AbortSignal): Promise<LookOutcome> {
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
  const splits = await findSplit(control, situation, settings);
  const { act, streak, note } = deliberate({ ...settings, cooldownMs: settings.cooldown }, balancer.streak, {
    skew: forecast(situation, outline, settings.by).skew,
    need: splits?.change
      ? `a shard has outgrown its limit: ${splits.change.summary}`
      : (outline.need ?? null),
    quietMs: await control.balancers.quietMs(balancer),
  });

  let plan = balancer.plan ? await control.plans.find(balancer.plan) : undefined;
  if (plan?.state === "proposed") {
    const stands = act && settings.mode === "propose" && plan.blueprint.version === situation.map.version;
    if (stands) return { streak, note: `${note}: plan ${plan.id} waits for you` };
    await withdraw(control, plan.id);
    // Withdrawing is not the operator's refusal, and starts no cooldown.
    await control.balancers.record(balancer, { plan: null });
  }
  if (!act) return { streak, note };
  if (settings.mode === "run" && settings.window && !isWithin(settings.window, new Date()))
    return { streak, note: `${note}: waiting for its window, ${describeWindow(settings.window)}` };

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
    await withdraw(control, id);
    return { streak: 0, note: `plan ${id} was refused: ${error.message}` };
  }
}

async function findBusy(control: Control, keyspace: string): Promise<string | undefined> {
  const plan = (await control.plans.underWay(keyspace)).find((found) => !isSettled(found));
  if (plan) return `plan ${plan.id}, which is ${plan.state}`;
  const move = (await control.moves.unfinished()).find(
    (found) => found.keyspace === keyspace && found.state !== "switched",
  );
  return move && `move ${move.id}, which is ${move.state}`;
}

async function withSettling(
  control: Control,
  situation: Situation,
  { cooldown }: BalancerSettings,
): Promise<Situation> {
  const moves = await control.stats.disturbances(situation.map.keyspace, SETTLING * cooldown);
  const moved = new Set(moves.flatMap(({ shards }) => shards.map(({ id }) => id)));
  const shards = situation.shards.map((shard) =>
    moved.has(shard.id) ? { ...shard, must: "stay" as const } : shard,
  );
  return { ...situation, shards };
}

const SPLIT_TRIES = 5;

/** The biggest range over the limit that can be split, which one with a single key cannot. */
async function findSplit(
  control: Control,
  situation: Situation,
  { splitAbove }: BalancerSettings,
): Promise<Outline | undefined> {
  if (splitAbove === null || situation.hasMoves) return undefined;
  const ranges = situation.shards.slice(0, baseCount(situation.map.routing));
  const big = ranges.filter(({ bytes }) => bytes > Number(splitAbove)).sort((a, b) => b.bytes - a.bytes);
  for (const { id } of big.slice(0, SPLIT_TRIES)) {
    const outline = await split(control, situation, { shard: id }).catch((error) =>
      error instanceof ReshardError ? undefined : Promise.reject(error),
    );
    if (outline) return outline;
  }
  return undefined;
}

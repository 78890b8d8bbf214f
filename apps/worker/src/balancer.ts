import { randomUUID } from "node:crypto";
import type { BalancerSettings } from "@reshard/contract";
import { type Balancer, type CheckOutcome, type Control, withdrawPlan } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { baseCount, deliberate, describeWindow, hasCode, isWithin, ReshardError } from "@reshard/shardmap";
import { draftFrom } from "./plans/draft.ts";
import { rebalance } from "./plans/goals.ts";
import { forecast, type Outline } from "./plans/outline.ts";
import { split } from "./plans/rule-goals.ts";
import { readSituation, type Situation, type WeighedShard } from "./plans/situation.ts";
import { startPlan, startsNoMoreMoves } from "./plans/start.ts";
import type { OperationContext } from "./runner/handlers.ts";
import { measure } from "./stats.ts";

/** Checks a keyspace's balance, and records the outcome and when the next check is due. */
export async function runBalancer(subject: string, { control, signal }: OperationContext): Promise<void> {
  const balancer = await control.balancers.find(subject);
  if (!balancer) return;
  const outcome = await checkBalance(control, balancer, signal).catch((error) => {
    signal.throwIfAborted();
    return { streak: 0, note: `its last check failed: ${messageOf(error)}` };
  });
  await control.balancers.record(balancer, outcome, balancer.settings.interval);
}

/** May propose a plan, or start one. */
async function checkBalance(
  control: Control,
  balancer: Balancer,
  signal: AbortSignal,
): Promise<CheckOutcome> {
  const { keyspace } = balancer;
  const { settings } = balancer;
  const busy = await findBusy(control, keyspace);
  if (busy) return { streak: 0, note: `waiting for ${busy}` };

  await measure(control, keyspace, { signal });
  const situation = await keepRecentlyMoved(control, await readSituation(control, keyspace), settings);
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
    const stillHolds = act && settings.mode === "propose" && plan.blueprint.version === situation.map.version;
    if (stillHolds) return { streak, note: `${note}: plan ${plan.id} waits for you` };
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

async function findBusy(
  control: Pick<Control, "plans" | "moves">,
  keyspace: string,
): Promise<string | undefined> {
  const plan = (await control.plans.underWay(keyspace)).find((found) => !startsNoMoreMoves(found));
  if (plan) return `plan ${plan.id}, which is ${plan.state}`;
  const move = (await control.moves.unfinished(keyspace)).find((found) => found.state !== "switched");
  return move && `move ${move.id}, which is ${move.state}`;
}

/** A shard that has moved stays for this many cooldowns. */
const COOLDOWNS_TO_STAY = 4;
const SPLIT_TRIES = 5;
/** A range of which one key has this share gains nothing from a split. */
const ONE_TENANT = 0.9;

async function keepRecentlyMoved(
  control: Pick<Control, "stats">,
  situation: Situation,
  { cooldown }: BalancerSettings,
): Promise<Situation> {
  const moves = await control.stats.disturbances(situation.map.keyspace, COOLDOWNS_TO_STAY * cooldown);
  const moved = new Set(moves.flatMap(({ shards }) => shards.map(({ id }) => id)));
  const shards = situation.shards.map((shard) =>
    moved.has(shard.id) ? { ...shard, must: "stay" as const } : shard,
  );
  return { ...situation, shards };
}

/** The ranges over the limit, the biggest first. */
function findOvergrown(
  { shards, map, measurement, hasMoves }: Situation,
  { splitAbove }: BalancerSettings,
): WeighedShard[] {
  if (splitAbove === null || hasMoves) return [];
  const isOneTenant = ({ id, bytes }: WeighedShard) =>
    measurement.biggest.some((tenant) => tenant.shard === id && tenant.bytes >= ONE_TENANT * bytes);
  return shards
    .slice(0, baseCount(map.routing))
    .filter((shard) => shard.bytes > Number(splitAbove) && !isOneTenant(shard))
    .sort((a, b) => b.bytes - a.bytes);
}

/** Splits the first that has a median. Finding one reads the shard's rows, so this waits until the balancer acts. */
async function splitOne(
  control: Control,
  situation: Situation,
  shards: WeighedShard[],
): Promise<Outline | undefined> {
  for (const { id } of shards.slice(0, SPLIT_TRIES)) {
    const outline = await split(control, situation, { shard: id }).catch((error) =>
      hasCode(error, "no-median") ? undefined : Promise.reject(error),
    );
    if (outline) return outline;
  }
  return undefined;
}

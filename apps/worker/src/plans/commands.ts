import type { PlanMoveOptions, Verb } from "@reshard/contract";
import { changesOf, firstOrders, type OptionsRequest, ordersAfter, wrongState } from "@reshard/contract";
import type { Control, Plan, PlanChanges, Reservation } from "@reshard/control";
import { ReshardError, refuse } from "@reshard/shardmap";
import { refuseUnjoinable } from "../move/start.ts";
import { checkMoves } from "./check.ts";

const CHECK_HOLDS_MS = 60_000;

export const optionsIn = (plan: Plan) => plan.options as PlanMoveOptions;

/** It will start no more moves. */
export const isSettled = ({ state }: Plan): boolean => state === "switched" || state === "cancelled";

/** Writes what `decide` makes of the plan as it is then. The runner may write in between, so it may be asked again. */
export async function amend(
  control: Control,
  id: string,
  decide: (plan: Plan) => Promise<PlanChanges | null> | PlanChanges | null,
): Promise<Plan> {
  for (;;) {
    const plan = await control.plans.get(id);
    const changes = await decide(plan);
    const amended = changes ? await control.plans.update(plan, changes) : plan;
    if (amended) return amended;
  }
}

/** What other plans have reserved, unknown to the operator who reviewed this one. */
export async function reservedSince(control: Control, { id, createdAt }: Plan): Promise<Reservation[]> {
  return (await control.plans.reservations.list()).filter(
    (found) => found.createdAt > createdAt && found.plan !== id,
  );
}

export const reservedError = ({ node, kind }: Reservation, hint: string) =>
  new ReshardError("node-reserved", `Node ${node} has been ${kind} since the plan was made`, hint);

async function refuseUnstartable(control: Control, plan: Plan): Promise<void> {
  const { keyspace, blueprint } = plan;
  if (plan.state !== "proposed") throw wrongState("start", plan, "it has ended", "Make a new plan.");
  const { version } = await control.keyspaces.get(keyspace);
  if (version !== blueprint.version) {
    const message = `The plan was made for version ${blueprint.version} of the map of ${keyspace}, which is now at ${version}`;
    throw new ReshardError("map-changed", message, "Make a new plan, and review it.");
  }
  const rival = (await control.plans.underWay(keyspace)).find((other) => !isSettled(other));
  if (rival) {
    const message = `Plan ${rival.id} for ${keyspace} is ${rival.state}`;
    throw new ReshardError("plan-in-progress", message, "Let it finish or cancel it, and then plan again.");
  }
  const taken = (await reservedSince(control, plan)).find(
    ({ node, kind }) =>
      blueprint.moves.some(({ to }) => to === node) ||
      (node === blueprint.reserve?.node && !(kind === "drained" && blueprint.reserve.kind === "drained")),
  );
  if (taken) throw reservedError(taken, "Make a new plan, and review it.");
  await control.moves.refuseMoving(
    keyspace,
    blueprint.moves.flatMap((move) => move.checkedAs ?? move.shards),
  );
}

/** Starts the plan as it was reviewed, or not at all. */
export async function startPlan(control: Control, id: string): Promise<Plan> {
  const vet = async (then: (plan: Plan) => Promise<Plan>) => {
    const plan = await control.plans.get(id);
    if (plan.startedAt) return plan;
    await refuseUnstartable(control, plan);
    return then(plan);
  };
  const plan = await control.exclusively(() => vet(async (found) => found));
  if (!plan.startedAt && (plan.findings.length > 0 || Date.now() - Number(plan.createdAt) > CHECK_HOLDS_MS)) {
    const { findings } = await checkMoves(control, plan.keyspace, plan.blueprint.moves, optionsIn(plan));
    // A rival request that won may already have made what the check found.
    const checked = await amend(control, id, ({ startedAt }) => (startedAt ? null : { findings }));
    refuse(checked.findings);
  }
  return control.exclusively(() => vet((found) => control.plans.start(found, firstOrders)));
}

export function commandPlan(control: Control, id: string, verb: Verb): Promise<Plan> {
  return control.exclusively(() =>
    amend(control, id, async (plan) => {
      if (verb === "cancel" && !plan.startedAt)
        return plan.finishedAt ? null : { state: "cancelled", finished: true };
      const orders = ordersAfter(verb, plan, [...(await control.plans.movesOf(plan)).values()]);
      if (!orders) return null;
      const forgives = verb === "resume" || verb === "cancel" || verb === "rollback";
      if (!forgives && plan.state === "failed") return { orders };
      return { orders, state: "running", waitingFor: null, ...(forgives && { fault: null, error: null }) };
    }),
  );
}

export async function setOptions(control: Control, id: string, request: OptionsRequest): Promise<Plan> {
  const { blueprint } = await control.plans.get(id);
  for (const target of new Set(blueprint.moves.map(({ to }) => to)))
    await refuseUnjoinable(control.nodes, target, request.publications);
  const { publications, ...always } = changesOf(request);
  // A move that has ended takes no options, and one that has switched takes no publications.
  const unlessTooLate = (error: unknown) =>
    (error instanceof ReshardError && error.code === "wrong-state") || Promise.reject(error);
  return control.exclusively(async () => {
    const plan = await amend(control, id, (found) => {
      if (found.finishedAt) throw wrongState("A change", found, "it has ended", "Make a new plan.");
      return { options: { ...found.options, ...request } };
    });
    for (const move of (await control.plans.movesOf(plan)).keys()) {
      await control.moves.setOptions(move, always).catch(unlessTooLate);
      if (publications) await control.moves.setOptions(move, { publications }).catch(unlessTooLate);
    }
    return plan;
  });
}

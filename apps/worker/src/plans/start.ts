import { firstOrders, wrongState } from "@reshard/contract";
import type { Control, Plan, Plans, Reservation } from "@reshard/control";
import { ReshardError, refuse } from "@reshard/shardmap";
import { checkMoves } from "./check.ts";

/** A plan that is started later than this after it was made is checked again. */
const CHECK_VALID_MS = 60_000;

export const startsNoMoreMoves = ({ state }: Plan): boolean => state === "switched" || state === "cancelled";

/** What other plans have reserved, unknown to the operator who reviewed this one. */
export async function reservedSince(plans: Plans, { id, createdAt }: Plan): Promise<Reservation[]> {
  return (await plans.reservations.list()).filter(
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
  const rival = (await control.plans.underWay(keyspace)).find((other) => !startsNoMoreMoves(other));
  if (rival) {
    const message = `Plan ${rival.id} for ${keyspace} is ${rival.state}`;
    throw new ReshardError("plan-in-progress", message);
  }
  const taken = (await reservedSince(control.plans, plan)).find(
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
  if (!plan.startedAt && (plan.findings.length > 0 || Date.now() - Number(plan.createdAt) > CHECK_VALID_MS)) {
    const { findings } = await checkMoves(control, plan.keyspace, plan.blueprint.moves, plan.options);
    // A rival request that won may already have made what the check found.
    const checked = await control.plans.amend(id, ({ startedAt }) => (startedAt ? null : { findings }));
    refuse(checked.findings);
  }
  return control.exclusively(() => vet((found) => control.plans.start(found, firstOrders)));
}

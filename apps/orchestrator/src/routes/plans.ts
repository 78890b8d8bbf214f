import {
  changesOf,
  type OptionsRequest,
  ordersAfter,
  type planRoutes,
  type Verb,
  wrongState,
} from "@reshard/contract";
import type { Control, Plan } from "@reshard/control";
import { hasCode, ReshardError } from "@reshard/shardmap";
import { omit } from "es-toolkit";
import { type Handlers, verbHandlers } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";
import { showPlan } from "../views.ts";

export function planHandlers(control: Control): Handlers<typeof planRoutes> {
  const { plans } = control;
  const show = async (plan: Plan) => showPlan(plan, await plans.movesOf(plan));
  return {
    async "POST /plans"(request, reply) {
      const id = resourceId(request);
      const plan =
        (await plans.find(id)) ??
        (await control.operations.request("propose-plan", { id, request: request.body }));
      reply.header("location", `/plans/${id}`);
      return show(plan);
    },

    async "GET /plans"({ query }) {
      const found = await plans.list(query);
      const moves = await plans.movesOf(...found);
      return found.map((plan) => omit(showPlan(plan, moves), ["moves", "nodes", "findings", "warnings"]));
    },

    "GET /plans/:id": async ({ params }) => show(await plans.get(params.id)),

    "PATCH /plans/:id": async ({ params, body }) => show(await setOptions(control, params.id, body)),

    "POST /plans/:id/start": async ({ params }) =>
      show(await control.operations.request("start-plan", params.id)),

    ...verbHandlers("plans", async (id, verb) => show(await commandPlan(control, id, verb))),

    "GET /reservations": ({ query }) => plans.reservations.list(query),

    async "DELETE /reservations/:name"({ params: { name } }) {
      const released = await plans.reservations.release(name);
      if (released.length > 0) return released;
      throw new ReshardError("unknown-reservation", `Node ${name} is neither dedicated nor drained`);
    },
  };
}

function commandPlan(control: Pick<Control, "exclusively" | "plans">, id: string, verb: Verb): Promise<Plan> {
  return control.exclusively(() =>
    control.plans.amend(id, async (plan) => {
      if (verb === "cancel" && !plan.startedAt)
        return plan.finishedAt ? null : { state: "cancelled", finished: true };
      const orders = ordersAfter(verb, plan, [...(await control.plans.movesOf(plan)).values()]);
      if (!orders) return null;
      const clearsError = verb === "resume" || verb === "cancel" || verb === "rollback";
      if (!clearsError && plan.state === "failed") return { orders };
      return { orders, state: "running", waitingFor: null, ...(clearsError && { fault: null, error: null }) };
    }),
  );
}

async function setOptions(control: Control, id: string, request: OptionsRequest): Promise<Plan> {
  const { blueprint } = await control.plans.get(id);
  const { publications, ...always } = changesOf(request);
  const targets = [...new Set(blueprint.moves.map(({ to }) => to))];
  if (publications) await control.operations.request("check-publications", { targets, publications });
  // A move that has ended takes no options, and one that has switched takes no publications.
  const unlessTooLate = (error: unknown) => hasCode(error, "wrong-state") || Promise.reject(error);
  return control.exclusively(async () => {
    const plan = await control.plans.amend(id, (found) => {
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

import type { planRoutes } from "@reshard/contract";
import type { Control, Plan } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { commandPlan, setOptions } from "@reshard/worker";
import { omit } from "es-toolkit";
import type { Handlers } from "../http/handlers.ts";
import { verbHandlers } from "../http/handlers.ts";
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
      const hint = "List them with `reshard plan reservations`.";
      throw new ReshardError("unknown-reservation", `Node ${name} is neither dedicated nor drained`, hint);
    },
  };
}

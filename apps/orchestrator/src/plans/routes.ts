import {
  named,
  nameSchema,
  optionsRequest,
  planRequest,
  planSchema,
  planStateSchema,
  planSummarySchema,
  type ReservationView,
  reservationSchema,
  type Verb,
  verbs,
} from "@reshard/contract";
import type { Control, Plan, Reservation } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { commandPlan, proposePlan, setOptions, startPlan } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { pageSchema } from "../http/paging.ts";
import { showPlan } from "./view.ts";

const params = z.strictObject({ id: z.string() });
const page = pageSchema();
const filter = page.extend({ keyspace: nameSchema.optional(), state: planStateSchema.optional() });

const descriptions: Record<Verb, string> = {
  pause: "Start no more moves, and pause those under way",
  resume: "Go on with a paused or failed plan",
  cutover: "Let the moves that are ready switch",
  cancel: "Give up the moves that have not switched",
  rollback: "Give up the moves that have not switched, and switch the others back",
  cleanup: "Drop the old copies, of the moves that have switched and of those that will",
};

const showReservation = (reservation: Reservation): ReservationView => ({
  ...reservation,
  createdAt: reservation.createdAt.toISOString(),
});

export function planRoutes(api: Api, control: Control): void {
  const { plans } = control;
  const show = async (plan: Plan) => showPlan(plan, await plans.movesOf(plan));

  api.post(
    "/plans",
    {
      schema: {
        description: "Work out and check the moves toward a goal. Nothing moves yet",
        body: planRequest,
        response: { 201: planSchema },
      },
    },
    async (request, reply) => {
      const id = resourceId(request);
      const plan = (await plans.find(id)) ?? (await proposePlan(control, id, request.body));
      reply.status(201).header("location", `/plans/${id}`);
      return show(plan);
    },
  );

  api.get(
    "/plans",
    {
      schema: {
        description: "List plans, newest first",
        querystring: filter,
        response: { 200: z.array(planSummarySchema) },
      },
    },
    async ({ query }) => {
      const found = await plans.list(query);
      const moves = await plans.movesOf(...found);
      return found.map((plan) => planSummarySchema.parse(showPlan(plan, moves)));
    },
  );

  api.get(
    "/plans/:id",
    { schema: { description: "A plan with its moves", params, response: { 200: planSchema } } },
    async (request) => show(await plans.get(request.params.id)),
  );

  api.post(
    "/plans/:id/start",
    {
      schema: {
        description: "Run a plan as it was proposed, unless the map has changed",
        params,
        response: { 200: planSchema },
      },
    },
    async (request) => show(await startPlan(control, request.params.id)),
  );

  api.patch(
    "/plans/:id",
    {
      schema: {
        description: "Change the options of a plan's moves, also of those under way",
        params,
        body: optionsRequest,
        response: { 200: planSchema },
      },
    },
    async (request) => show(await setOptions(control, request.params.id, request.body)),
  );

  for (const verb of verbs) {
    api.post(
      `/plans/:id/${verb}`,
      { schema: { description: descriptions[verb], params, response: { 200: planSchema } } },
      async (request) => show(await commandPlan(control, request.params.id, verb)),
    );
  }

  api.get(
    "/reservations",
    {
      schema: {
        description: "The dedicated and drained nodes, which rebalances leave alone",
        querystring: page,
        response: { 200: z.array(reservationSchema) },
      },
    },
    async ({ query }) => (await plans.reservations.list(query)).map(showReservation),
  );

  api.delete(
    "/reservations/:name",
    {
      schema: {
        description: "Let rebalances use a node again",
        params: named,
        response: { 200: z.array(reservationSchema) },
      },
    },
    async ({ params: { name } }) => {
      const released = await plans.reservations.release(name);
      if (released.length > 0) return released.map(showReservation);
      const hint = "List them with `reshard plan reservations`.";
      throw new ReshardError("unknown-reservation", `Node ${name} is neither dedicated nor drained`, hint);
    },
  );
}

import type { HoldView } from "@reshard/contract";
import { holdRequest, holdViewSchema, textSchema } from "@reshard/contract";
import type { Hold } from "@reshard/control";
import { z } from "zod";
import type { Feature } from "../feature.ts";
import { resourceId } from "../http/idempotency.ts";
import { pageOf, pageSchema } from "../http/paging.ts";

const idSchema = textSchema(255).min(1);
const params = z.strictObject({ id: idSchema });
const page = pageSchema(1000);

const show = (hold: Hold): HoldView => ({
  ...hold,
  grantedAt: hold.grantedAt?.toISOString() ?? null,
  expiresAt: hold.expiresAt.toISOString(),
});

export const holds: Feature = {
  routes(api, control) {
    api.post(
      "/holds",
      {
        schema: {
          description: "Keep cutovers off. Answers once none is under way.",
          body: holdRequest,
          response: { 201: holdViewSchema },
        },
      },
      async (request, reply) => {
        const id = resourceId(request);
        if (request.body.keyspace) await control.keyspaces.get(request.body.keyspace);
        await control.holds.take({ id, ...request.body });
        reply.status(201).header("location", `/holds/${id}`);
        return show(await control.holds.get(id));
      },
    );

    api.get(
      "/holds",
      {
        schema: {
          description: "List the holds that have not lapsed.",
          querystring: page,
          response: { 200: z.array(holdViewSchema) },
        },
      },
      async ({ query }) => pageOf(await control.holds.list(), query).map(show),
    );

    api.put(
      "/holds/:id",
      {
        schema: {
          description: "Renew a hold that has not lapsed.",
          params,
          response: { 200: holdViewSchema },
        },
        config: { heartbeat: true },
      },
      async (request) => show(await control.holds.renew(request.params.id)),
    );

    api.delete(
      "/holds/:id",
      { schema: { description: "Release a hold.", params, response: { 200: holdViewSchema } } },
      async (request) => {
        const hold = await control.holds.get(request.params.id);
        await control.holds.release(hold.id);
        return show(hold);
      },
    );
  },
};

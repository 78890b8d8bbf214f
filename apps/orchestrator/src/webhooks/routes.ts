import type { Control } from "@reshard/control";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { countSchema, limitSchema, named, namePage } from "../http/shapes.ts";
import { showDelivery, showWebhook, webhookChange, webhookRequest } from "./shapes.ts";

const page = z.strictObject({ limit: limitSchema(100, 1000), offset: countSchema(0).default(0) });

export function webhookRoutes(api: Api, { webhooks, keyspaces }: Control): void {
  const { deliveries } = webhooks;
  const params = named;

  api.post(
    "/webhooks",
    { schema: { description: "Subscribe a receiver to moves' events.", body: webhookRequest } },
    async (request, reply) => {
      if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
      const webhook = await webhooks.create(resourceId(request), request.body);
      reply.status(201).header("location", `/webhooks/${webhook.name}`);
      return showWebhook(webhook);
    },
  );

  api.get(
    "/webhooks",
    { schema: { description: "List the webhooks.", querystring: namePage } },
    async ({ query }) => (await webhooks.list(query)).map(showWebhook),
  );

  api.get("/webhooks/:name", { schema: { description: "Show a webhook.", params } }, async (request) =>
    showWebhook(await webhooks.get(request.params.name)),
  );

  api.patch(
    "/webhooks/:name",
    { schema: { description: "Change a webhook.", params, body: webhookChange } },
    async (request) => {
      if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
      return showWebhook(await webhooks.change(request.params.name, request.body));
    },
  );

  api.delete(
    "/webhooks/:name",
    { schema: { description: "Remove a webhook, with what it has not delivered.", params } },
    async (request) => showWebhook(await webhooks.remove(request.params.name)),
  );

  api.get(
    "/webhooks/:name/deliveries",
    { schema: { description: "List a webhook's messages, newest first.", params, querystring: page } },
    async (request) => {
      const { id } = await webhooks.get(request.params.name);
      return (await deliveries.list(id, request.query)).map(showDelivery);
    },
  );

  api.post(
    "/webhooks/:name/retry",
    { schema: { description: "Try a webhook's pending messages now.", params } },
    async (request) => {
      const webhook = await webhooks.get(request.params.name);
      await deliveries.hurry(webhook.id);
      return showWebhook(webhook);
    },
  );

  api.post(
    "/webhooks/:name/test",
    { schema: { description: "Queue a message of type webhook.test.", params } },
    async (request, reply) => {
      const delivery = await deliveries.addTest(await webhooks.get(request.params.name), resourceId(request));
      reply.status(202);
      return showDelivery(delivery);
    },
  );
}

import type { DeliveryView, webhookRoutes } from "@reshard/contract";
import type { Control, Delivery, Webhook } from "@reshard/control";
import { omit, pick } from "es-toolkit";
import { type Handlers, pageOf, type Serializable } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";
export const webhookHandlers = ({ webhooks, keyspaces }: Control): Handlers<typeof webhookRoutes> => ({
  async "POST /webhooks"(request, reply) {
    if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
    const webhook = await webhooks.create(resourceId(request), request.body);
    reply.header("location", `/webhooks/${webhook.name}`);
    return showWebhook(webhook);
  },

  "GET /webhooks": async ({ query }) => pageOf(await webhooks.list(), query).map(showWebhook),

  "GET /webhooks/:name": async ({ params }) => showWebhook(await webhooks.get(params.name)),

  async "PATCH /webhooks/:name"({ params, body }) {
    if (body.keyspace) await keyspaces.get(body.keyspace);
    return showWebhook(await webhooks.change(params.name, body));
  },

  "DELETE /webhooks/:name": async ({ params }) => showWebhook(await webhooks.remove(params.name)),

  async "GET /webhooks/:name/deliveries"({ params, query }) {
    const { id } = await webhooks.get(params.name);
    return (await webhooks.deliveries.list(id, query)).map(showDelivery);
  },

  async "POST /webhooks/:name/retry"({ params }) {
    const webhook = await webhooks.get(params.name);
    await webhooks.deliveries.hurry(webhook.id);
    return showWebhook(webhook);
  },

  async "POST /webhooks/:name/test"(request) {
    const webhook = await webhooks.get(request.params.name);
    return showDelivery(await webhooks.deliveries.addTest(webhook, resourceId(request)));
  },
});

const showWebhook = (webhook: Webhook) => omit(webhook, ["id"]);

const showDelivery = (delivery: Delivery): Serializable<DeliveryView> => ({
  ...pick(delivery, ["id", "type", "attempts", "lastError", "createdAt", "nextAttemptAt", "deliveredAt"]),
  state: delivery.deliveredAt ? "delivered" : "pending",
  data: JSON.parse(delivery.body).data,
});

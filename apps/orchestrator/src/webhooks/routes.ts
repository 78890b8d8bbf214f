import {
  deliveryViewSchema,
  named,
  webhookChange,
  webhookRequest,
  webhookViewSchema,
} from "@reshard/contract";
import type { Control } from "@reshard/control";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { pageOf, pageSchema } from "../http/paging.ts";
import { showDelivery, showWebhook } from "./shapes.ts";

const page = pageSchema();

export function webhookRoutes(api: Api, { webhooks, keyspaces }: Control): void {
  const { deliveries } = webhooks;
  const params = named;

  api.post(
    "/webhooks",
    {
      schema: {
        description: "Subscribe a receiver to moves' events.",
        body: webhookRequest,
        response: { 201: webhookViewSchema },
      },
    },
    async (request, reply) => {
      if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
      const webhook = await webhooks.create(resourceId(request), request.body);
      reply.status(201).header("location", `/webhooks/${webhook.name}`);
      return showWebhook(webhook);
    },
  );

  api.get(
    "/webhooks",
    {
      schema: {
        description: "List the webhooks.",
        querystring: pageSchema(1000),
        response: { 200: z.array(webhookViewSchema) },
      },
    },
    async ({ query }) => pageOf(await webhooks.list(), query).map(showWebhook),
  );

  api.get(
    "/webhooks/:name",
    { schema: { description: "Show a webhook.", params, response: { 200: webhookViewSchema } } },
    async (request) => showWebhook(await webhooks.get(request.params.name)),
  );

  api.patch(
    "/webhooks/:name",
    {
      schema: {
        description: "Change a webhook.",
        params,
        body: webhookChange,
        response: { 200: webhookViewSchema },
      },
    },
    async (request) => {
      if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
      return showWebhook(await webhooks.change(request.params.name, request.body));
    },
  );

  api.delete(
    "/webhooks/:name",
    {
      schema: {
        description: "Remove a webhook, with what it has not delivered.",
        params,
        response: { 200: webhookViewSchema },
      },
    },
    async (request) => showWebhook(await webhooks.remove(request.params.name)),
  );

  api.get(
    "/webhooks/:name/deliveries",
    {
      schema: {
        description: "List a webhook's messages, newest first.",
        params,
        querystring: page,
        response: { 200: z.array(deliveryViewSchema) },
      },
    },
    async (request) => {
      const { id } = await webhooks.get(request.params.name);
      return (await deliveries.list(id, request.query)).map(showDelivery);
    },
  );

  api.post(
    "/webhooks/:name/retry",
    {
      schema: {
        description: "Try a webhook's pending messages now.",
        params,
        response: { 200: webhookViewSchema },
      },
    },
    async (request) => {
      const webhook = await webhooks.get(request.params.name);
      await deliveries.hurry(webhook.id);
      return showWebhook(webhook);
    },
  );

  api.post(
    "/webhooks/:name/test",
    {
      schema: {
        description: "Queue a message of type webhook.test.",
        params,
        response: { 202: deliveryViewSchema },
      },
    },
    async (request, reply) => {
      const delivery = await deliveries.addTest(await webhooks.get(request.params.name), resourceId(request));
      reply.status(202);
      return showDelivery(delivery);
    },
  );
}

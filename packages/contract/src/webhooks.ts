import { z } from "zod";
import { distinct, nameSchema, pageSchema, textSchema } from "./fields.ts";

export const secretPrefix = "whsec_";

const webhookEvents = ["move.switched", "move.rolled-back", "move.failed"] as const;
export type WebhookEvent = (typeof webhookEvents)[number];

function isReceiverUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

function isSecret(text: string): boolean {
  const key = text.slice(secretPrefix.length);
  if (!text.startsWith(secretPrefix) || !z.base64().safeParse(key).success) return false;
  const bytes = atob(key).length;
  return bytes >= 24 && bytes <= 64;
}

const settings = z.strictObject({
  url: textSchema(2048).refine(
    isReceiverUrl,
    "expected an http:// or https:// URL without a user or password",
  ),
  secret: z
    .string()
    .max(100, { abort: true })
    .refine(isSecret, `expected "${secretPrefix}" and the base64 of 24 to 64 random bytes`),
  events: distinct(z.enum(webhookEvents), webhookEvents.length),
  keyspace: nameSchema.nullable(),
  timeoutMs: z.int().min(100).max(60_000),
});

const webhookChange = settings.partial();
const webhookRequest = settings.extend({
  name: nameSchema,
  events: settings.shape.events.default([...webhookEvents]),
  keyspace: settings.shape.keyspace.default(null),
  timeoutMs: settings.shape.timeoutMs.default(15_000),
});

const webhookViewSchema = z.object({
  name: z.string(),
  origin: z.string(),
  events: z.array(z.string()),
  keyspace: z.string().nullable(),
  timeoutMs: z.int(),
  pending: z.int(),
  lastError: z.string().nullable(),
  createdAt: z.iso.datetime(),
});
export type WebhookView = z.infer<typeof webhookViewSchema>;

const deliveryViewSchema = z.object({
  id: z.string(),
  type: z.string(),
  state: z.enum(["pending", "delivered"]),
  data: z.record(z.string(), z.unknown()),
  attempts: z.int(),
  lastError: z.string().nullable(),
  createdAt: z.iso.datetime(),
  nextAttemptAt: z.iso.datetime().nullable(),
  deliveredAt: z.iso.datetime().nullable(),
});
export type DeliveryView = z.infer<typeof deliveryViewSchema>;

export const webhookRoutes = {
  "POST /webhooks": {
    description: "Subscribe a receiver to moves' events.",
    body: webhookRequest,
    response: { 201: webhookViewSchema },
  },
  "GET /webhooks": {
    description: "List the webhooks.",
    query: pageSchema(1000),
    response: { 200: z.array(webhookViewSchema) },
  },
  "GET /webhooks/:name": { description: "Show a webhook.", response: { 200: webhookViewSchema } },
  "PATCH /webhooks/:name": {
    description: "Change a webhook.",
    body: webhookChange,
    response: { 200: webhookViewSchema },
  },
  "DELETE /webhooks/:name": {
    description: "Remove a webhook, with what it has not delivered.",
    response: { 200: webhookViewSchema },
  },
  "GET /webhooks/:name/deliveries": {
    description: "List a webhook's messages, newest first.",
    query: pageSchema(),
    response: { 200: z.array(deliveryViewSchema) },
  },
  "POST /webhooks/:name/retry": {
    description: "Try a webhook's pending messages now.",
    response: { 200: webhookViewSchema },
  },
  "POST /webhooks/:name/test": {
    description: "Queue a message of type webhook.test.",
    response: { 202: deliveryViewSchema },
  },
};

import { z } from "zod";
import { distinct, nameSchema, textSchema } from "./shapes.ts";

export const secretPrefix = "whsec_";

export const webhookEvents = ["move.switched", "move.rolled-back", "move.failed"] as const;
export type WebhookEvent = (typeof webhookEvents)[number];

function isReceiverUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

function isSecret(text: string): boolean {
  const key = text.slice(secretPrefix.length);
  const bytes = Buffer.byteLength(key, "base64");
  return text.startsWith(secretPrefix) && z.base64().safeParse(key).success && bytes >= 24 && bytes <= 64;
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

export const webhookChange = settings.partial();
export const webhookRequest = settings.extend({
  name: nameSchema,
  events: settings.shape.events.default([...webhookEvents]),
  keyspace: settings.shape.keyspace.default(null),
  timeoutMs: settings.shape.timeoutMs.default(15_000),
});

export const webhookViewSchema = z.object({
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

export const deliveryViewSchema = z.object({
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

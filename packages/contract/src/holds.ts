import { z } from "zod";
import { nameSchema, pageSchema, textSchema } from "./fields.ts";

const holdRequest = z.strictObject({
  keyspace: nameSchema.nullable().default(null),
  reason: textSchema(200).min(1),
  ttlMs: z.int().min(1000).max(86_400_000).default(30_000),
});

const holdViewSchema = z.object({
  id: z.string(),
  keyspace: z.string().nullable(),
  reason: z.string(),
  ttlMs: z.int(),
  grantedAt: z.iso.datetime().nullable(),
  expiresAt: z.iso.datetime(),
});
export type HoldView = z.infer<typeof holdViewSchema>;

const sidecarReportSchema = z.strictObject({
  name: textSchema(255).min(1),
  keyspace: nameSchema,
  version: z.int32().min(0),
  paused: z.array(z.guid()).max(1000),
  problem: textSchema(1000).nullable(),
  graceMs: z.int().min(3000).max(3_600_000),
});

const sidecarOrdersSchema = z.object({
  version: z.int(),
  pauses: z.array(z.object({ id: z.string(), shards: z.array(z.int()), leftMs: z.int() })),
});
export type SidecarOrders = z.infer<typeof sidecarOrdersSchema>;

const sidecarViewSchema = z.object({
  id: z.string(),
  name: z.string(),
  keyspace: z.string(),
  state: z.enum(["ready", "failing", "silent"]),
  awaited: z.boolean(),
  version: z.int(),
  problem: z.string().nullable(),
  seenAt: z.iso.datetime(),
});
export type SidecarView = z.infer<typeof sidecarViewSchema>;

const holdId = z.strictObject({ id: textSchema(255).min(1) });

export const holdRoutes = {
  "POST /holds": {
    description: "Keep cutovers off. Answers once none is under way.",
    body: holdRequest,
    response: { 201: holdViewSchema },
  },
  "GET /holds": {
    description: "List the holds that have not lapsed.",
    query: pageSchema(1000),
    response: { 200: z.array(holdViewSchema) },
  },
  "PUT /holds/:id": {
    description: "Renew a hold that has not lapsed.",
    params: holdId,
    response: { 200: holdViewSchema },
    heartbeat: true,
  },
  "DELETE /holds/:id": { description: "Release a hold.", params: holdId, response: { 200: holdViewSchema } },
};

export const sidecarRoutes = {
  "PUT /sidecars/:id": {
    description: "Report a sidecar's state, and wait up to a second for orders that differ from it.",
    params: z.strictObject({ id: z.guid() }),
    body: sidecarReportSchema,
    response: { 200: sidecarOrdersSchema },
    heartbeat: true,
  },
  "GET /sidecars": {
    description: "List the PgBouncer sidecars heard from within an hour.",
    query: pageSchema(1000),
    response: { 200: z.array(sidecarViewSchema) },
  },
};

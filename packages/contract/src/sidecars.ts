import { z } from "zod";
import { nameSchema, textSchema } from "./shapes.ts";

export const sidecarReportSchema = z.strictObject({
  name: textSchema(255).min(1),
  keyspace: nameSchema,
  version: z.int32().min(0),
  paused: z.array(z.guid()).max(1000),
  problem: textSchema(1000).nullable(),
  graceMs: z.int().min(3000).max(3_600_000),
});

export const sidecarOrdersSchema = z.object({
  version: z.int(),
  pauses: z.array(z.object({ id: z.string(), shards: z.array(z.int()), leftMs: z.int() })),
});
export type SidecarOrders = z.infer<typeof sidecarOrdersSchema>;

export const sidecarViewSchema = z.object({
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

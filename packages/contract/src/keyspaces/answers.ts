import { moveErrorSchema, pendingChangeSchema } from "@reshard/control";
import { findingSchema, layoutSchema, routingSchema, shardMapSchema } from "@reshard/shardmap";
import { z } from "zod";

const rule = { name: z.string(), layout: layoutSchema, routing: routingSchema };

export const keyspaceSchema = z.object({
  ...rule,
  generation: z.int().describe("Rises when the routing changes"),
  changing: pendingChangeSchema.nullable().describe("A change of the routing that is under way"),
  heir: z.string().nullable().describe("The node that its home is passing to"),
  description: z.string().nullable(),
  version: z.int().describe("Of its map"),
  createdAt: z.date(),
});

export const rehearsalSchema = z
  .object({
    ...rule,
    placement: z.record(z.string(), z.array(z.int())).describe("Each node's shards"),
    blocks: z
      .array(z.object({ sequence: z.string(), node: z.string(), min: z.string(), max: z.string() }))
      .describe("The values of a sequence that a node will hand out"),
    findings: z.array(findingSchema),
    warnings: z.array(findingSchema),
  })
  .describe("A dry run");
export type Rehearsal = z.infer<typeof rehearsalSchema>;

export const referenceSchema = z.object({
  id: z.string(),
  home: z.string(),
  node: z.string(),
  current: z.boolean(),
  ending: z.boolean(),
  lagBytes: z.string().nullable(),
  waitingFor: z.string().nullable(),
  error: moveErrorSchema.nullable(),
});
export type ReferenceView = z.infer<typeof referenceSchema>;

export const mapVersionSchema = z.object({
  version: z.int(),
  at: z.date(),
  reason: z.string(),
  move: z.string().nullable(),
  shards: shardMapSchema.shape.shards.describe("Those that this version changed"),
});

export const keyRouteSchema = z.object({ shard: z.int(), node: z.string(), version: z.int() });

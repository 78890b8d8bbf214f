import {
  findingSchema,
  layoutSchema,
  routingSchema,
  ruleChangeSchema,
  shardMapSchema,
} from "@reshard/shardmap";
import { z } from "zod";
import { moveErrorSchema } from "../moves/move.ts";
import { pendingChangeSchema } from "../pending-change.ts";
import { nameSchema } from "../shapes.ts";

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

export const homeRequestSchema = z.strictObject({
  node: nameSchema.describe("The new home. It must have a shard of the keyspace"),
  maxPauseMs: z.int().min(10).max(60_000).default(500).describe("How long writers of reference tables wait"),
  ignoreStandbys: z.array(z.string()).max(100).optional().describe("The standbys not to wait for"),
});

export const homeAnswerSchema = z.object({
  home: z.string(),
  pauseMs: z.number().nullable().describe("How long the old home held writers. null if nothing changed"),
  warnings: z.array(findingSchema),
});
export type HomeAnswer = z.infer<typeof homeAnswerSchema>;

export const routingAnswerSchema = z.object({
  change: ruleChangeSchema,
  /** The groups of shards that must each be brought to one node first. */
  apart: z.array(z.array(z.int())),
  /** The map after the change. Null in a dry run while any shards are apart. */
  map: shardMapSchema.nullable(),
});
export type RoutingAnswer = z.infer<typeof routingAnswerSchema>;

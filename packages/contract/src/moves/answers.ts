import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import {
  goalSchema,
  handoverSchema,
  moveErrorSchema,
  moveOptionsSchema,
  phaseSchema,
  progressSchema,
  stateSchema,
  verificationSchema,
} from "./move.ts";

const route = z.object({
  keyspace: z.string(),
  shards: z.array(z.int()),
  from: z.string(),
  to: z.string(),
  options: moveOptionsSchema,
});

export const moveViewSchema = z.object({
  id: z.string(),
  ...route.shape,
  state: stateSchema,
  phase: phaseSchema,
  goal: goalSchema,
  attempt: z.int(),
  progress: progressSchema.nullable(),
  verification: verificationSchema.nullable(),
  pauseMs: z.number().nullable(),
  rollbackPauseMs: z.number().nullable(),
  handover: handoverSchema.nullable(),
  rollbackHandover: handoverSchema.nullable(),
  error: moveErrorSchema.nullable(),
  pauseRequested: z.boolean(),
  approved: z.boolean(),
  createdAt: z.iso.datetime(),
  switchedAt: z.iso.datetime().nullable(),
  finishedAt: z.iso.datetime().nullable(),
});
export type MoveView = z.infer<typeof moveViewSchema>;

export const dryRunSchema = route
  .extend({
    findings: z.array(findingSchema),
    warnings: z.array(findingSchema),
    estimate: z.object({ tables: z.int(), rows: z.string(), bytes: z.string(), seconds: z.number() }),
  })
  .describe("A dry run");
export type DryRun = z.infer<typeof dryRunSchema>;

export const moveEventSchema = z.object({ at: z.iso.datetime(), kind: z.string(), message: z.string() });
export type MoveEvent = z.infer<typeof moveEventSchema>;

import { z } from "zod";
import { keyspaceRequest } from "./keyspaces/request.ts";
import { runOptionsSchema, runProgressSchema, runStateSchema } from "./migration-run.ts";
import { moveErrorSchema } from "./moves/move.ts";
import { textSchema } from "./shapes.ts";

export const filesSchema = z
  .array(z.strictObject({ name: textSchema(255).min(1), sql: z.string() }))
  .min(1)
  .max(5000);

export const migrationRequest = runOptionsSchema
  .extend({ files: filesSchema, dryRun: z.boolean().default(false) })
  .refine(({ only, markApplied }) => markApplied || !only, {
    path: ["only"],
    error: "goes with markApplied: a migration runs everywhere",
  });

export const migrationRunSchema = z.object({
  id: z.uuid(),
  keyspace: z.string(),
  state: runStateSchema,
  options: runOptionsSchema,
  progress: runProgressSchema.nullable(),
  error: moveErrorSchema.nullable(),
  cancelRequested: z.boolean(),
  createdAt: z.date(),
  finishedAt: z.date().nullable(),
});
export type MigrationRun = z.infer<typeof migrationRunSchema>;

/** Schemas, or in the rows layout nodes: how many, and the first of their names. */
const placesSchema = z.object({ count: z.int(), names: z.array(z.string()) });
export type Places = z.infer<typeof placesSchema>;

const MAX_NAMED = 20;
export const somePlaces = (names: string[]): Places => ({
  count: names.length,
  names: names.slice(0, MAX_NAMED),
});

export const migrationPreviewSchema = z.object({
  pending: z.array(z.object({ name: z.string(), transactions: z.int(), on: placesSchema })),
});
export type MigrationPreview = z.infer<typeof migrationPreviewSchema>;

export const driftSchema = z.object({
  places: z.int(),
  inStep: z.boolean(),
  migrations: z.array(
    z.object({ name: z.string(), lacking: placesSchema, unfinished: placesSchema, otherText: placesSchema }),
  ),
  /** How many objects differ. `objects` is one page of them. */
  differing: z.int(),
  objects: z.array(
    z.object({
      object: z.string(),
      /** The commonest first. A null definition means that the object is missing. */
      variants: z.array(z.object({ definition: z.string().nullable(), on: placesSchema })),
    }),
  ),
});
export type Drift = z.infer<typeof driftSchema>;

export const creationRequest = keyspaceRequest.safeExtend({
  files: filesSchema,
  role: runOptionsSchema.shape.role,
});

export const creationSchema = z.object({
  name: z.string(),
  created: z.boolean(),
  /** Each node's shards. */
  placement: z.record(z.string(), z.array(z.int())),
});
export type Creation = z.infer<typeof creationSchema>;

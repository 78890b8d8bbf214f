import { rowsLayoutSchema } from "@reshard/shardmap";
import { z } from "zod";
import { nameSchema, pageSchema, textSchema } from "./fields.ts";
import { keyspaceRequest } from "./keyspaces.ts";
import { moveErrorSchema } from "./moves/move.ts";

const runStateSchema = z.enum(["queued", "running", "done", "failed", "cancelled"]);
export type RunState = z.infer<typeof runStateSchema>;

const postgresName = z.string().regex(/^[^\p{Cc}\p{Cs}]{1,63}$/u, "expected a name of 1 to 63 characters");

export const runOptionsSchema = z.strictObject({
  role: postgresName.optional().describe("The role that runs the SQL. By default the owner of the tables."),
  canary: postgresName.optional().describe("The schema, or for rows the node, that goes first."),
  concurrency: z.int().min(1).max(32).default(4),
  lockTimeoutMs: z.int().min(10).max(600_000).default(250),
  retryForMs: z.int().min(0).max(86_400_000).default(300_000),
  layout: rowsLayoutSchema.optional().describe("The layout with the classes of new tables."),
  markApplied: z.boolean().default(false).describe("Record the files without running them."),
  only: z.array(postgresName).min(1).max(16_384).optional().describe("The schemas or nodes to mark."),
  acceptChanged: z.boolean().default(false).describe("Take an edited file for the one that was applied."),
});
export type RunOptions = z.infer<typeof runOptionsSchema>;

/** Counts one migration on one schema or node as one. A runner that takes over counts what is left. */
const runProgressSchema = z.object({
  done: z.int(),
  total: z.int(),
  waitingFor: z.string().nullable(),
});
export type RunProgress = z.infer<typeof runProgressSchema>;

const filesSchema = z
  .array(z.strictObject({ name: textSchema(255).min(1), sql: z.string() }))
  .min(1)
  .max(5000);

const migrationRequest = runOptionsSchema
  .extend({ files: filesSchema, dryRun: z.boolean().default(false) })
  .refine(({ only, markApplied }) => markApplied || !only, {
    path: ["only"],
    error: "goes with markApplied: a migration runs everywhere",
  });

const migrationRunSchema = z.object({
  id: z.uuid(),
  keyspace: z.string(),
  state: runStateSchema,
  options: runOptionsSchema,
  progress: runProgressSchema.nullable(),
  error: moveErrorSchema.nullable(),
  cancelRequested: z.boolean(),
  createdAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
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

const migrationPreviewSchema = z.object({
  pending: z.array(z.object({ name: z.string(), transactions: z.int(), on: placesSchema })),
});
export type MigrationPreview = z.infer<typeof migrationPreviewSchema>;

const driftSchema = z.object({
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

const creationRequest = keyspaceRequest.safeExtend({
  files: filesSchema,
  role: runOptionsSchema.shape.role,
});

const creationSchema = z.object({
  name: z.string(),
  created: z.boolean(),
  /** Each node's shards. */
  placement: z.record(z.string(), z.array(z.int())),
});
export type Creation = z.infer<typeof creationSchema>;

export type CreationRequest = z.infer<typeof creationRequest>;

const runId = z.strictObject({ id: z.uuid() });

export const migrationRoutes = {
  "POST /keyspaces/create": {
    description: "Make the shards of a new keyspace from SQL files, and register it.",
    body: creationRequest,
    response: { 200: creationSchema, 201: creationSchema },
  },
  "POST /keyspaces/:name/migrations": {
    description: "Start applying SQL migrations to every shard, or with dryRun list what is pending.",
    body: migrationRequest,
    response: { 200: migrationPreviewSchema, 202: migrationRunSchema },
  },
  "GET /keyspaces/:name/drift": {
    description: "Compare the shards' migrations and definitions.",
    query: pageSchema(),
    response: { 200: driftSchema },
  },
  "GET /migrations": {
    description: "List the migration runs, newest first.",
    query: pageSchema().extend({ keyspace: nameSchema.optional() }),
    response: { 200: z.array(migrationRunSchema) },
  },
  "GET /migrations/:id": {
    description: "Show a migration run.",
    params: runId,
    response: { 200: migrationRunSchema },
  },
  "POST /migrations/:id/cancel": {
    description: "Stop a migration run. What has committed stays.",
    params: runId,
    response: { 200: migrationRunSchema },
  },
};

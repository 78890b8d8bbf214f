import { findingSchema, MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { pageSchema, textOf, textSchema } from "./fields.ts";
import { moveViewSchema } from "./moves/routes.ts";

const auditEntrySchema = z.object({
  id: z.string(),
  at: z.iso.datetime(),
  access: z.enum(["write", "read", "none"]).describe("The kind of token. `none` is a wrong or missing one"),
  address: z.string(),
  user: z.string().nullable().describe("The Reshard-User header: the client's word, which nothing proves"),
  method: z.string(),
  path: z.string(),
  input: z
    .unknown()
    .describe("The query and body, without URLs, SQL, secrets and free text. null unless they were valid"),
  status: z
    .int()
    .nullable()
    .describe("null while it is being served, or if the orchestrator died before it answered"),
  code: z.string().nullable().describe("The error's code"),
  location: z.string().nullable().describe("What the request made"),
});
export type AuditEntry = z.infer<typeof auditEntrySchema>;

const diagnosisSchema = findingSchema.extend({
  fix: z.string().nullable().describe("What the repair does about it. null if that is left to the operator"),
});
export type Diagnosis = z.infer<typeof diagnosisSchema>;

const reportSchema = z.object({
  fixed: z.array(diagnosisSchema),
  findings: z.array(diagnosisSchema),
  busy: z
    .array(z.object({ keyspace: z.string(), with: z.string() }))
    .optional()
    .describe("The keyspaces that cannot be checked until a change of them ends. Absent if there is none"),
});
export type DoctorReport = z.infer<typeof reportSchema>;

const auditQuery = pageSchema().extend({
  user: textSchema(100).optional(),
  path: textSchema(255).optional().describe("Only requests to this path or below it, or that made it"),
  refused: z.stringbool().optional().describe("Only requests that were answered with an error"),
});

const healthRoute = (description: string) => ({
  description,
  response: { 200: z.object({ status: z.literal("ok") }) },
  probe: true,
});

/** The routes that a worker with no orchestrator in its process serves too. */
export const probeRoutes = {
  "GET /health": healthRoute("The same as /health/ready"),
  "GET /health/ready": healthRoute(
    "Readiness: the control database answers, and the process is not stopping",
  ),
  "GET /health/live": healthRoute("Liveness: the process answers, whatever the databases do"),
  "GET /metrics": { description: "Metrics for Prometheus", response: { 200: textOf("text/plain") } },
};

export const serviceRoutes = {
  "GET /openapi.json": {
    description: "This description of the API",
    response: { 200: z.record(z.string(), z.unknown()) },
  },
  "GET /whoami": {
    description: "What the request's token allows",
    response: { 200: z.object({ access: z.enum(["write", "read"]) }) },
  },
  "GET /audit": {
    description: "List who asked for which change, newest first",
    query: auditQuery,
    response: { 200: z.array(auditEntrySchema) },
  },
  "GET /doctor": {
    description: "Compare the maps and the ledger with the nodes",
    response: { 200: reportSchema },
  },
  "POST /doctor/fix": {
    description: "Repair what is safe to repair, and list what remains",
    response: { 200: reportSchema },
  },
};

const sampleSchema = z.object({
  at: z.number().describe("Seconds since 1970"),
  bytesPerSecond: z.number().nullable().describe("null where nothing was recorded"),
  lagBytes: z.number().nullable(),
});
export type Sample = z.infer<typeof sampleSchema>;

const moveOutlineSchema = moveViewSchema.omit({ progress: true, verification: true, options: true });
export type MoveOutline = z.infer<typeof moveOutlineSchema>;

/** What the dashboard needs, and the rest of the API gives only at a far greater cost. */
export const dashboardRoutes = {
  "GET /dashboard/keyspaces/:name/moves": {
    description: "Lists a keyspace's unfinished moves without their tables, oldest first",
    query: pageSchema(1000, MAX_SHARDS),
    response: { 200: z.array(moveOutlineSchema) },
  },
  "GET /dashboard/moves/:id/samples": {
    description: "A move's rate and lag, as this orchestrator has seen them",
    response: { 200: z.array(sampleSchema) },
  },
  "GET /dashboard/plans/:id/samples": {
    description: "The total rate and the greatest lag of a plan's moves",
    response: { 200: z.array(sampleSchema) },
  },
};

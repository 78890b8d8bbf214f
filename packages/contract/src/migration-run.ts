import { rowsLayoutSchema } from "@reshard/shardmap";
import { z } from "zod";

export const runStateSchema = z.enum(["queued", "running", "done", "failed", "cancelled"]);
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
export const runProgressSchema = z.object({
  done: z.int(),
  total: z.int(),
  waitingFor: z.string().nullable(),
});
export type RunProgress = z.infer<typeof runProgressSchema>;

import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { pageSchema } from "./fields.ts";
import { moveViewSchema } from "./moves/routes.ts";

export const sampleSchema = z.object({
  at: z.number().describe("Seconds since 1970"),
  bytesPerSecond: z.number().nullable().describe("null where nothing was recorded"),
  lagBytes: z.number().nullable(),
});
export type Sample = z.infer<typeof sampleSchema>;

export const moveOutlineSchema = moveViewSchema.omit({ progress: true, verification: true, options: true });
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

import { named } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { findingSchema, nameSchema } from "@reshard/shardmap";
import { handOver, warnOfLocalTables } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../../http/api.ts";

const homeRequestSchema = z.strictObject({
  node: nameSchema.describe("The new home. It must have a shard of the keyspace"),
  maxPauseMs: z.int().min(10).max(60_000).default(500).describe("How long writers of reference tables wait"),
  ignoreStandbys: z.array(z.string()).max(100).optional().describe("The standbys not to wait for"),
});

const homeAnswerSchema = z.object({
  home: z.string(),
  pauseMs: z.number().nullable().describe("How long the old home held writers. null if nothing changed"),
  warnings: z.array(findingSchema),
});
export type HomeAnswer = z.infer<typeof homeAnswerSchema>;

export function homeRoutes(api: Api, control: Control): void {
  const schema = {
    description: "Make another node the home of a rows keyspace, where its reference tables are written.",
    params: named,
    body: homeRequestSchema,
    response: { 200: homeAnswerSchema },
  };
  api.post("/keyspaces/:name/home", { schema }, async ({ params, body }): Promise<HomeAnswer> => {
    const { node, ...options } = body;
    const { layout } = await control.keyspaces.get(params.name);
    const pauseMs = await handOver(control, params.name, node, options);
    if (pauseMs === null) return { home: node, pauseMs, warnings: [] };
    return { home: node, pauseMs: Math.round(pauseMs), warnings: warnOfLocalTables(layout) };
  });
}

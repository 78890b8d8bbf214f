import type { HomeAnswer } from "@reshard/contract";
import { homeAnswerSchema, homeRequestSchema, named } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { handOver, warnOfLocalTables } from "@reshard/worker";
import type { Api } from "../../http/api.ts";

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

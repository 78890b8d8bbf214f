import type { RoutingAnswer } from "@reshard/contract";
import { countSchema, named, routingAnswerSchema } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { applyChange, changeRequestSchema, siblingsOf } from "@reshard/shardmap";
import { reshape, resolveChange } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../../http/api.ts";
import { resourceId } from "../../http/idempotency.ts";

const changeQuery = z.strictObject({
  /** Refuse unless the rule is still at this generation. */
  generation: countSchema(1).optional(),
  dryRun: z.stringbool().default(false),
});

export function routingRoutes(api: Api, control: Control): void {
  const schema = {
    description: "Change a keyspace's routing rule while it serves. No row changes its node.",
    params: named,
    querystring: changeQuery,
    body: changeRequestSchema,
    response: { 200: routingAnswerSchema },
  };
  api.post("/keyspaces/:name/routing", { schema }, async (request): Promise<RoutingAnswer> => {
    const [{ name }, { generation, dryRun }, id] = [request.params, request.query, resourceId(request)];
    // In this order, an earlier try that is published in between leaves this one a stale generation.
    const map = await control.keyspaces.map(name);
    const made = await control.keyspaces.changes.withId(name, id);
    if (made) return { change: made, apart: [], map: await control.keyspaces.map(name) };
    const change = await resolveChange(control, name, request.body);
    if (!dryRun) {
      return {
        change,
        apart: [],
        map: await reshape(control, name, change, generation ?? map.generation ?? 1, id),
      };
    }
    const apart = siblingsOf(map, change).filter(
      (group) => new Set(group.map((id) => map.shards[id]?.node)).size > 1,
    );
    return { change, apart, map: apart.length > 0 ? null : applyChange(map, change) };
  });
}

import type { Control } from "@reshard/control";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { countSchema, limitSchema, named } from "../http/shapes.ts";
import { moveViewSchema, showMove } from "../moves/answers.ts";
import type { Recorder } from "./recorder.ts";

export const moveOutlineSchema = moveViewSchema.omit({ progress: true, verification: true, options: true });
export type MoveOutline = z.infer<typeof moveOutlineSchema>;

const params = z.strictObject({ id: z.string() });
const page = z.strictObject({ limit: limitSchema(1000, 16_384), offset: countSchema(0).default(0) });

/** What the page needs, and the rest of the API has only at a far greater cost. */
export function dataRoutes(api: Api, control: Control, recorder: Recorder): void {
  api.get(
    "/dashboard/keyspaces/:name/moves",
    {
      schema: {
        description: "Lists a keyspace's unfinished moves without their tables, oldest first",
        params: named,
        querystring: page,
      },
    },
    async ({ params: { name }, query: { limit, offset } }): Promise<MoveOutline[]> => {
      await control.keyspaces.get(name);
      return (await control.moves.unfinished())
        .filter(({ keyspace }) => keyspace === name)
        .sort((a, b) => Number(a.createdAt) - Number(b.createdAt) || a.id.localeCompare(b.id))
        .slice(offset, offset + limit)
        .map((move) => moveOutlineSchema.parse(showMove({ ...move, progress: null })));
    },
  );

  api.get(
    "/dashboard/moves/:id/samples",
    { schema: { description: "A move's rate and lag, as this orchestrator has seen them", params } },
    async (request) => {
      const move = await control.moves.get(request.params.id);
      return recorder.record(move.id, [move]);
    },
  );

  api.get(
    "/dashboard/plans/:id/samples",
    { schema: { description: "The total rate and the greatest lag of a plan's moves", params } },
    async (request) => recorder.recordPlan(control, await control.plans.get(request.params.id)),
  );
}

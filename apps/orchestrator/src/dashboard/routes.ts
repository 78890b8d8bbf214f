import type { MoveOutline } from "@reshard/contract";
import { moveOutlineSchema, named, sampleSchema } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageOf, pageSchema } from "../http/paging.ts";
import { showMove } from "../moves/routes.ts";
import type { Recorder } from "./recorder.ts";

const params = z.strictObject({ id: z.string() });
const response = { 200: z.array(sampleSchema) };

/** What the page needs, and the rest of the API has only at a far greater cost. */
export function dataRoutes(api: Api, control: Control, recorder: Recorder): void {
  api.get(
    "/dashboard/keyspaces/:name/moves",
    {
      schema: {
        description: "Lists a keyspace's unfinished moves without their tables, oldest first",
        params: named,
        querystring: pageSchema(1000, 16_384),
        response: { 200: z.array(moveOutlineSchema) },
      },
    },
    async ({ params: { name }, query }): Promise<MoveOutline[]> => {
      await control.keyspaces.get(name);
      const moves = (await control.moves.unfinished(name)).sort(
        (a, b) => Number(a.createdAt) - Number(b.createdAt) || a.id.localeCompare(b.id),
      );
      return pageOf(moves, query).map((move) =>
        moveOutlineSchema.parse(showMove({ ...move, progress: null })),
      );
    },
  );

  api.get(
    "/dashboard/moves/:id/samples",
    {
      schema: { description: "A move's rate and lag, as this orchestrator has seen them", params, response },
    },
    async (request) => {
      const move = await control.moves.get(request.params.id);
      return recorder.record(move.id, [move]);
    },
  );

  api.get(
    "/dashboard/plans/:id/samples",
    { schema: { description: "The total rate and the greatest lag of a plan's moves", params, response } },
    async (request) => recorder.recordPlan(control, await control.plans.get(request.params.id)),
  );
}

import type { dashboardRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { omit, sortBy } from "es-toolkit";
import type { Recorder } from "../dashboard/recorder.ts";
import type { Handlers } from "../http/handlers.ts";
import { pageOf } from "../http/handlers.ts";
import { showMove } from "../views.ts";
export const dashboardHandlers = (
  control: Control,
  recorder: Recorder,
): Handlers<typeof dashboardRoutes> => ({
  async "GET /dashboard/keyspaces/:name/moves"({ params: { name }, query }) {
    await control.keyspaces.get(name);
    const moves = sortBy(await control.moves.unfinished(name), ["createdAt", "id"]);
    return pageOf(moves, query).map((move) =>
      omit(showMove({ ...move, progress: null }), ["progress", "verification", "options"]),
    );
  },

  async "GET /dashboard/moves/:id/samples"({ params }) {
    const move = await control.moves.get(params.id);
    return recorder.record(move.id, [move]);
  },

  "GET /dashboard/plans/:id/samples": async ({ params }) =>
    recorder.recordPlan(control, await control.plans.get(params.id)),
});

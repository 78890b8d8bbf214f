import type { dashboardRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { omit, sortBy } from "es-toolkit";
import type { Handlers } from "../http/handlers.ts";
import { pageOf } from "../http/handlers.ts";
import { showMove } from "../views.ts";
export const dashboardHandlers = (control: Control): Handlers<typeof dashboardRoutes> => ({
  async "GET /dashboard/keyspaces/:name/moves"({ params: { name }, query }) {
    await control.keyspaces.get(name);
    const moves = sortBy(await control.moves.unfinished(name), ["createdAt", "id"]);
    return pageOf(moves, query).map((move) =>
      omit(showMove({ ...move, progress: null }), ["progress", "verification", "options"]),
    );
  },

  "GET /dashboard/moves/:id/samples": async ({ params }) =>
    control.rates.ofMove(await control.moves.get(params.id)),

  "GET /dashboard/plans/:id/samples": async ({ params }) =>
    control.rates.ofPlan(await control.plans.get(params.id)),
});

import type { dashboardRoutes, probeRoutes, serviceRoutes } from "@reshard/contract";
import { type Control, sharing } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { omit, once, sortBy } from "es-toolkit";
import { type Handlers, pageOf } from "../http/handlers.ts";
import { showMove } from "../views.ts";

/** `scrape` gives the metrics in Prometheus's text format. */
export function probeHandlers(
  control: Pick<Control, "ping">,
  scrape: Handlers<typeof probeRoutes>["GET /metrics"],
  closing: AbortSignal,
): Handlers<typeof probeRoutes> {
  const ok = { status: "ok" } as const;
  // Probes have no rate limit, so those that come together share one query.
  const share = sharing<void>();
  async function ready() {
    if (closing.aborted) throw new ReshardError("stopping", "This process is stopping");
    await share("ping", () => control.ping());
    return ok;
  }
  return {
    "GET /health": ready,
    "GET /health/ready": ready,
    "GET /health/live": async () => ok,
    "GET /metrics": scrape,
  };
}

export function serviceHandlers(
  control: Pick<Control, "audit" | "operations">,
): Handlers<typeof serviceRoutes> {
  return {
    // It is made, and its libraries are loaded, only when it is first asked for.
    "GET /openapi.json": once(async () => (await import("../reference/openapi.ts")).describeRoutes()),

    "GET /whoami": async ({ access }) => ({ access: access === "write" ? "write" : "read" }),

    "GET /audit": async ({ query }) =>
      (await control.audit.list(query)).map((entry) => ({ ...entry, id: String(entry.id) })),

    "GET /doctor": () => control.operations.request("diagnose", null),

    "POST /doctor/fix": () => control.operations.request("repair", null),
  };
}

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

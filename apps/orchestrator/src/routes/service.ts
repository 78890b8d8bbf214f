import type { probeRoutes, serviceRoutes } from "@reshard/contract";
import { type Control, sharing } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { once } from "es-toolkit";
import type { Handlers } from "../http/handlers.ts";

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

export function serviceHandlers(control: Control): Handlers<typeof serviceRoutes> {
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

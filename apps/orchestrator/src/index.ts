import type { Routes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import type { Logger } from "pino";
import { pageRoutes } from "./dashboard/page.ts";
import { recordChanges } from "./http/audit.ts";
import { addRoutes, type Handlers, linkPages } from "./http/handlers.ts";
import { honourIdempotencyKeys } from "./http/idempotency.ts";
import { createServer, type Listening, type ServerSettings } from "./http/server.ts";
import { sampleFleet } from "./metrics/fleet.ts";
import { serveMetrics } from "./metrics/route.ts";
import { serveReference } from "./reference/index.ts";
import { balancerHandlers } from "./routes/balancers.ts";
import { holdHandlers, sidecarHandlers } from "./routes/holds.ts";
import { keyspaceHandlers } from "./routes/keyspaces.ts";
import { migrationHandlers } from "./routes/migrations.ts";
import { moveHandlers } from "./routes/moves.ts";
import { nodeHandlers } from "./routes/nodes.ts";
import { planHandlers } from "./routes/plans.ts";
import { dashboardHandlers, probeHandlers, serviceHandlers } from "./routes/service.ts";
import { statsHandlers } from "./routes/stats.ts";
import { webhookHandlers } from "./routes/webhooks.ts";

export async function startOrchestrator(
  control: Control,
  settings: ServerSettings & { token: string },
  log: Logger,
): Promise<Listening> {
  const { api, closing, listen } = await createServer(settings, log);
  recordChanges(api, control.audit, settings, log);
  honourIdempotencyKeys(api, control.idempotencyKeys, log);
  linkPages(api);
  serveReference(api);
  pageRoutes(api);

  const handlers: Handlers<Routes> = {
    ...probeHandlers(
      control,
      serveMetrics(api, () => sampleFleet(control), log),
      closing,
    ),
    ...serviceHandlers(control),
    ...nodeHandlers(control),
    ...keyspaceHandlers(control, closing),
    ...moveHandlers(control, closing),
    ...planHandlers(control),
    ...statsHandlers(control, closing),
    ...balancerHandlers(control),
    ...holdHandlers(control),
    ...sidecarHandlers(control, closing),
    ...webhookHandlers(control),
    ...migrationHandlers(control, closing),
    ...dashboardHandlers(control),
  };
  addRoutes(api, handlers);

  return listen();
}

/** Health and metrics alone, for a process that has no orchestrator in it. */
export async function startProbes(
  control: Control,
  settings: ServerSettings,
  log: Logger,
): Promise<Listening> {
  const { api, closing, listen } = await createServer(settings, log);
  const scrape = serveMetrics(api, () => control.ping().then(() => []), log);
  addRoutes(api, probeHandlers(control, scrape, closing));
  return listen();
}

import type { Control } from "@reshard/control";
import { together, upgradeNodes } from "@reshard/worker";
import type { Logger } from "pino";
import { audit } from "./audit/index.ts";
import { recordChanges } from "./audit/record.ts";
import { balancer } from "./balancer/index.ts";
import { dashboard } from "./dashboard/index.ts";
import { doctorRoutes } from "./doctor/routes.ts";
import { failover } from "./failover/index.ts";
import type { Feature } from "./feature.ts";
import { holds } from "./holds/index.ts";
import { type ApiSettings, createApi } from "./http/api.ts";
import { healthRoutes } from "./http/health.ts";
import { honourIdempotencyKeys } from "./http/idempotency.ts";
import { type Address, type Listening, listen } from "./http/listen.ts";
import { linkPages } from "./http/paging.ts";
import { whoamiRoute } from "./http/whoami.ts";
import { keyspaces } from "./keyspaces/index.ts";
import { FleetMetrics } from "./metrics/fleet.ts";
import { serveMetrics } from "./metrics/route.ts";
import { migrations } from "./migrations/index.ts";
import { moveRoutes } from "./moves/routes.ts";
import { inspectRoute } from "./nodes/inspect.ts";
import { nodeRoutes } from "./nodes/routes.ts";
import { plans } from "./plans/index.ts";
import { serveReference } from "./reference/index.ts";
import { sidecars } from "./sidecars/index.ts";
import { stats } from "./stats/index.ts";
import { stream } from "./stream/index.ts";
import { webhooks } from "./webhooks/index.ts";

export { startProbes } from "./probes.ts";

export type OrchestratorSettings = ApiSettings & Address & { token: string };

const features: Feature[] = [
  keyspaces,
  plans,
  stats,
  balancer,
  holds,
  sidecars,
  webhooks,
  migrations,
  failover,
  stream,
  audit,
  dashboard,
];

export async function startOrchestrator(
  control: Control,
  settings: OrchestratorSettings,
  log: Logger,
): Promise<Listening> {
  const closing = new AbortController();
  const { api } = await createApi(settings, closing.signal, log);
  const fleetMetrics = new FleetMetrics(control, log);
  recordChanges(api, control, settings, log);
  honourIdempotencyKeys(api, control, log);
  linkPages(api);
  serveReference(api);

  serveMetrics(api, () => fleetMetrics.collect(), log);
  healthRoutes(api, control, closing.signal);
  whoamiRoute(api);
  nodeRoutes(api, control);
  inspectRoute(api, control);
  moveRoutes(api, control);
  doctorRoutes(api, control);
  for (const feature of features) feature.routes(api, control, closing.signal);

  const server = await listen(api, settings, closing);
  const loops = [
    fleetMetrics,
    upgradeNodes(control, log),
    ...features.flatMap((feature) => feature.start?.(control, log) ?? []),
  ];
  return { url: server.url, ...together([server, ...loops]) };
}

import type { Control } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { balancer } from "./balancer/index.ts";
import { doctorRoutes } from "./doctor/routes.ts";
import { failover } from "./failover/index.ts";
import type { Feature } from "./feature.ts";
import { holds } from "./holds/index.ts";
import { createApi } from "./http/api.ts";
import type { Tokens } from "./http/tokens.ts";
import { startJanitor } from "./janitor.ts";
import { keyspaces } from "./keyspaces/index.ts";
import { migrations } from "./migrations/index.ts";
import { moveRoutes } from "./moves/routes.ts";
import { inspectRoute } from "./nodes/inspect.ts";
import { nodeRoutes } from "./nodes/routes.ts";
import { plans } from "./plans/index.ts";
import { sidecars } from "./sidecars/index.ts";
import { stats } from "./stats/index.ts";
import { webhooks } from "./webhooks/index.ts";

export type * from "./balancer/index.ts";
export type { Diagnosis, DoctorReport } from "./doctor/routes.ts";
export type * from "./failover/index.ts";
export type * from "./holds/index.ts";
export type * from "./keyspaces/index.ts";
export type * from "./migrations/index.ts";
export type { DryRun, MoveView } from "./moves/routes.ts";
export type * from "./plans/index.ts";
export type * from "./sidecars/index.ts";
export type * from "./stats/index.ts";
export type * from "./webhooks/index.ts";

export interface OrchestratorSettings extends Tokens {
  /** Loopback by default. */
  host?: string | undefined;
  /** 0 picks a free port. */
  port: number;
}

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
];
const graceMs = 3000;

export async function startOrchestrator(
  control: Control,
  settings: OrchestratorSettings,
  log: Logger,
): Promise<{ url: string; close(): Promise<void> }> {
  const closing = new AbortController();
  const api = createApi(control, settings, closing.signal, log);
  nodeRoutes(api, control);
  inspectRoute(api, control);
  moveRoutes(api, control);
  doctorRoutes(api, control);
  for (const feature of features) feature.routes(api, control, closing.signal);

  const { host = "127.0.0.1", port } = settings;
  await api.ready();
  const url = await api.listen({ host, port }).catch((error) => {
    throw new ReshardError(
      "cannot-listen",
      `Cannot listen on ${host}:${port}: ${error.message}`,
      "Choose another --port or --host.",
    );
  });
  const loops = [
    control.reconcile(log),
    startJanitor(control, log),
    ...features.flatMap((feature) => feature.start?.(control, log) ?? []),
  ];
  return {
    url,
    async close() {
      closing.abort();
      const cutOff = setTimeout(() => api.server.closeAllConnections(), graceMs);
      await Promise.all([api.close(), ...loops.map((loop) => loop.close())]);
      clearTimeout(cutOff);
    },
  };
}

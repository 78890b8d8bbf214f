import type { Control } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { doctorRoutes } from "./doctor/routes.ts";
import { createApi } from "./http/api.ts";
import type { Tokens } from "./http/tokens.ts";
import { startJanitor } from "./janitor.ts";
import { keyspaceRoutes } from "./keyspaces/routes.ts";
import { moveRoutes } from "./moves/routes.ts";
import { inspectRoute } from "./nodes/inspect.ts";
import { nodeRoutes } from "./nodes/routes.ts";

export type { Diagnosis, DoctorReport } from "./doctor/routes.ts";
export type { ReferenceView } from "./keyspaces/references.ts";
export type { Rehearsal } from "./keyspaces/register.ts";
export type { DryRun, MoveView } from "./moves/routes.ts";

export interface OrchestratorSettings extends Tokens {
  /** Loopback by default. */
  host?: string | undefined;
  /** 0 picks a free port. */
  port: number;
}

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
  keyspaceRoutes(api, control, closing.signal);
  moveRoutes(api, control);
  doctorRoutes(api, control);

  const { host = "127.0.0.1", port } = settings;
  await api.ready();
  const url = await api.listen({ host, port }).catch((error) => {
    throw new ReshardError(
      "cannot-listen",
      `Cannot listen on ${host}:${port}: ${error.message}`,
      "Choose another --port or --host.",
    );
  });
  const loops = [control.reconcile(log), startJanitor(control, log)];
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

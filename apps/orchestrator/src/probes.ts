import type { Control } from "@reshard/control";
import type { Logger } from "pino";
import { type ApiSettings, createApi } from "./http/api.ts";
import { healthRoutes } from "./http/health.ts";
import { type Address, type Listening, listen } from "./http/listen.ts";
import { serveMetrics } from "./metrics/route.ts";

/** Health and metrics alone, for a process that has no orchestrator in it. */
export async function startProbes(
  control: Control,
  settings: ApiSettings & Address,
  log: Logger,
): Promise<Listening> {
  const closing = new AbortController();
  const { api } = await createApi(settings, closing.signal, log);
  serveMetrics(api, () => control.ping().then(() => []), log);
  healthRoutes(api, control, closing.signal);
  return listen(api, settings, closing);
}

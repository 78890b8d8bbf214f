import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "@reshard/contract";
import { messageOf } from "@reshard/postgres";
import { sharing } from "@reshard/worker";
import type { Logger } from "pino";
import { Counter, collectDefaultMetrics, Registry, register } from "prom-client";
import type { Api } from "../http/api.ts";
import { Gauges } from "./gauges.ts";

/** Under Prometheus's default timeout, so that a control database that hangs is reported as down. */
const patienceMs = 8000;

const requests = new Counter({
  name: "reshard_http_requests_total",
  help: "Requests that were answered",
  labelNames: ["method", "route", "status"],
});
const seconds = new Counter({
  name: "reshard_http_request_seconds_total",
  help: "The time that they took",
  labelNames: ["method", "route"],
});

/** Serves the process's own metrics, and what `askControl` adds from the control database. */
export function serveMetrics(api: Api, askControl: () => Promise<Registry[]>, log: Logger): void {
  api.addHook("onResponse", async (request, reply) => {
    // Only what the routes define becomes a label, whatever a client sends.
    const labels = { method: request.is404 ? "" : request.method, route: request.routeOptions.url ?? "" };
    requests.inc({ ...labels, status: reply.statusCode });
    seconds.inc(labels, reply.elapsedTime / 1000);
  });

  const share = sharing<Registry[] | undefined>();
  const schema = { description: "Metrics for Prometheus", response: { 200: textOf("text/plain") } };
  api.get("/metrics", { schema }, async (_request, reply) => {
    // These sample the event loop and the garbage collector, which a process that nobody scrapes is spared.
    if (!register.getSingleMetric("process_start_time_seconds")) collectDefaultMetrics();
    const asked = share("control", () =>
      askControl().catch(
        (error) => void log.warn({ reason: messageOf(error) }, "a scrape lacks the control database's part"),
      ),
    );
    const more = await Promise.race([asked, sleep(patienceMs, undefined, { ref: false })]);
    const own = new Gauges();
    own.add("control_up", "Whether the control database answered", [[{}, more ? 1 : 0]]);
    reply.type(register.contentType);
    return Registry.merge([register, own.registry, ...(more ?? [])]).metrics();
  });
}

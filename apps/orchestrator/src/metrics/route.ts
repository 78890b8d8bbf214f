import { setTimeout as sleep } from "node:timers/promises";
import { sharing } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { Logger } from "pino";
import { Counter, collectDefaultMetrics, Registry, register } from "prom-client";
import { type Sample, toRegistry } from "./fleet.ts";

/** Under Prometheus's default timeout, so that a control database that hangs is reported as down. */
const CONTROL_TIMEOUT_MS = 8000;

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

/** Counts the server's requests. The handler that it returns gives the process's own metrics, and those of `askControl`. */
export function serveMetrics(api: FastifyInstance, askControl: () => Promise<Sample[]>, log: Logger) {
  api.addHook("onResponse", async (request, reply) => {
    // Only what the routes define becomes a label, whatever a client sends.
    const labels = { method: request.is404 ? "" : request.method, route: request.routeOptions.url ?? "" };
    requests.inc({ ...labels, status: reply.statusCode });
    seconds.inc(labels, reply.elapsedTime / 1000);
  });

  const share = sharing<Sample[] | undefined>();
  return async (_request: unknown, reply: FastifyReply) => {
    // These sample the event loop and the garbage collector, which a process that nobody scrapes is spared.
    if (!register.getSingleMetric("process_start_time_seconds")) collectDefaultMetrics();
    const asked = share("control", () =>
      askControl().catch(
        (error) => void log.warn({ reason: messageOf(error) }, "a scrape lacks the control database's part"),
      ),
    );
    const more = await Promise.race([asked, sleep(CONTROL_TIMEOUT_MS, undefined, { ref: false })]);
    const gauges = toRegistry([["control_up", {}, more ? 1 : 0], ...(more ?? [])]);
    reply.type(register.contentType);
    return Registry.merge([register, gauges]).metrics();
  };
}

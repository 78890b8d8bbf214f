import { ReshardError } from "@reshard/shardmap";
import type { Observer } from "./core/options.ts";

type Labels = Record<string, string>;
type Metric<Registry, Methods> = new (config: {
  name: string;
  help: string;
  labelNames: string[];
  buckets?: number[];
  registers?: Registry[];
}) => Methods;

/** What is needed of `prom-client`. The application passes the module in, so that the router never loads it. */
export interface PromClient<Registry> {
  register: Registry;
  Counter: Metric<Registry, { inc(labels: Labels): void }>;
  Gauge: Metric<Registry, { set(labels: Labels, value: number): void }>;
  Histogram: Metric<Registry, { observe(labels: Labels, value: number): void }>;
}

const BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

/** Registers the router's metrics. Routers of several keyspaces can share the one observer. */
export function prometheusObserver<Registry>(
  client: PromClient<Registry>,
  registry = client.register,
): Observer {
  const about = (name: string, help: string, ...labels: string[]) => ({
    name: `reshard_router_${name}`,
    help,
    labelNames: ["keyspace", ...labels],
    registers: [registry],
  });
  const calls = new client.Counter(about("calls_total", "Calls that have ended.", "kind", "outcome"));
  const seconds = new client.Histogram({
    ...about("call_seconds", "A call's time, with its retries.", "kind"),
    buckets: BUCKETS,
  });
  const retries = new client.Counter(
    about("retries_total", "Tries that surely did not commit.", "node", "reason"),
  );
  const refusals = new client.Counter(
    about("refusals_total", "Tries that a node refused with RS001.", "node"),
  );
  const errors = new client.Counter(
    about("errors_total", "Calls that ended in an error of the router's own.", "code"),
  );
  const versions = new client.Gauge(about("map_version", "The version of the router's map."));
  const generations = new client.Gauge(
    about("map_generation", "The generation of the router's routing rule."),
  );
  return {
    onCall({ keyspace, kind, seconds: took, failed, error }) {
      calls.inc({ keyspace, kind, outcome: failed ? "error" : "ok" });
      seconds.observe({ keyspace, kind }, took);
      if (error instanceof ReshardError) errors.inc({ keyspace, code: error.code });
    },
    onRetry({ keyspace, node, reason }) {
      retries.inc({ keyspace, node, reason });
      if (reason === "refused") refusals.inc({ keyspace, node });
    },
    onMap({ keyspace, version, generation }) {
      versions.set({ keyspace }, version);
      generations.set({ keyspace }, generation);
    },
  };
}

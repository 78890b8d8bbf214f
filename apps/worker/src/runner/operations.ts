import type { Closable, Control } from "@reshard/control";
import type { Logger } from "pino";
import { runBalancer } from "../balancer/look.ts";
import { diagnose, repair } from "../doctor/index.ts";
import { claim } from "../failover/claim.ts";
import { resolveFailover, watchNodes } from "../failover/watch.ts";
import { alignReferenceStreams } from "../janitor.ts";
import { runPlan } from "../plans/advance.ts";
import { protections } from "../protections.ts";
import { measure } from "../stats/measure.ts";
import { surveyNodes } from "../survey.ts";
import { deliver } from "../webhooks/deliver.ts";
import type { BackgroundOperation, RequestHandlers } from "./handlers.ts";
import { expireSidecars, recordRates } from "./watchers.ts";

const MINUTE = 60_000;

/** What the orchestrator requests and waits for. `Requests`, in the control package, gives the types. */
export const requestHandlers: RequestHandlers = {
  diagnose: (_, { control }) => diagnose(control),
  repair: (_, { control }) => repair(control),
  "claim-shards": ({ node, keyspace, shards }, { control }) => claim(control, node, keyspace, shards),
  ping: async (text) => text,
};

/** What the runners find for themselves. Each subject is worked on by one process at a time. */
export const backgroundOperations: Record<string, BackgroundOperation> = {
  plan: { wakeOn: ["plans"], pending: (control) => control.plans.pending(), run: runPlan, retryMs: 3000 },
  balancer: {
    wakeOn: ["balancers"],
    staggered: true,
    pending: (control) => control.balancers.pending(),
    run: runBalancer,
  },
  webhook: {
    wakeOn: ["deliveries"],
    pending: (control) => control.webhooks.deliveries.pending(),
    run: deliver,
  },
  measurement: {
    everyMs: MINUTE,
    staggered: true,
    pending: (control) => control.stats.outdated(5 * MINUTE),
    run: (keyspace, { control, signal }) => measure(control, keyspace, { signal }),
    retryMs: 5 * MINUTE,
  },
  failover: {
    wakeOn: ["nodes"],
    pending: async (control) =>
      (await control.nodes.list()).flatMap(({ name, settled }) => (settled ? [] : name)),
    run: (node, { control, log }) => resolveFailover(control, node, log),
    retryMs: 500,
  },
  survey: {
    wakeOn: ["survey"],
    pending: (control) => control.surveys.pending(),
    run: (_, { control, signal }) => surveyNodes(control, signal),
  },
  "reference-upkeep": {
    wakeOn: ["keyspaces", "moves"],
    pending: (control) => control.feeds.outOfStep(),
    run: (keyspace, { control }) => alignReferenceStreams(control, keyspace),
  },
  pruning: { everyMs: MINUTE, run: (_, { control }) => control.prune() },
};

type Watcher = (control: Control, log: Logger) => Closable;

/** What every process does for itself, with no lease. */
export const watchers: Watcher[] = [watchNodes, (control, log) => control.protectNodes(protections, log)];

/** The same, in a process that serves the API: only that hears the sidecars, and shows the dashboard. */
export const apiWatchers: Watcher[] = [expireSidecars, recordRates];

import type { Closable, Control } from "@reshard/control";
import type { Logger } from "pino";
import { runBalancer } from "../balancer.ts";
import { diagnose, repair } from "../doctor/index.ts";
import { claim } from "../failover/claim.ts";
import { resolveFailover, watchNodes } from "../failover/watch.ts";
import { createKeyspace } from "../keyspaces/create.ts";
import { requestHome } from "../keyspaces/home/index.ts";
import { changeLayout, inspectNode, register, rehearse } from "../keyspaces/register.ts";
import { changeRouting, finishUnfinishedChange } from "../keyspaces/routing.ts";
import { unregister } from "../keyspaces/unregister.ts";
import { reportDrift } from "../migrate/drift.ts";
import { previewMigrations, runMigrations } from "../migrate/run.ts";
import { refuseUnjoinable, rehearseMove, startMove } from "../move/start.ts";
import { addNode, upgradeNodes } from "../nodes/add.ts";
import { removeNode } from "../nodes/remove.ts";
import { changeNode } from "../nodes/set.ts";
import { proposePlan } from "../plans/draft.ts";
import { runPlan } from "../plans/run.ts";
import { startPlan } from "../plans/start.ts";
import { protectNodes } from "../protections.ts";
import { measure, refreshStats } from "../stats.ts";
import { surveyNodes } from "../survey.ts";
import { deliver } from "../webhooks.ts";
import type { BackgroundOperation, RequestHandlers } from "./handlers.ts";
import { alignReferenceStreams } from "./moves.ts";
import { expireSidecars, recordRates } from "./watchers.ts";

const MINUTE = 60_000;

/** What the orchestrator requests and waits for. `Requests`, in the control package, gives the types. */
export const requestHandlers: RequestHandlers = {
  diagnose: (_, { control }) => diagnose(control),
  repair: (_, { control }) => repair(control),
  "claim-shards": ({ node, keyspace, shards }, { control }) => claim(control, node, keyspace, shards),

  "add-node": (node, { control }) => addNode(control, { ...node, weight: node.weight ?? 1 }),
  "change-node": ({ name, force = false, ...changes }, { control }) =>
    changeNode(control, name, changes, force),
  "remove-node": (name, { control }) => removeNode(control, name),
  "inspect-node": async ({ node, request }, { control, signal }) =>
    inspectNode(await control.nodes.address(node), request, signal),

  "register-keyspace": (request, { control }) => register(control, request),
  "rehearse-registration": (request, { control }) => rehearse(control, request),
  "create-keyspace": (request, { control, signal }) => createKeyspace(control, request, signal),
  "unregister-keyspace": ({ keyspace, force }, { control }) => unregister(control, keyspace, force),
  "change-layout": ({ keyspace, layout }, { control }) => changeLayout(control, keyspace, layout),
  "change-home": ({ keyspace, ...request }, { control }) => requestHome(control, keyspace, request),
  "change-routing": (request, { control }) => changeRouting(control, request),

  "preview-migrations": (request, { control }) => previewMigrations(control, request),
  "report-drift": ({ keyspace, page }, { control }) => reportDrift(control, keyspace, page),
  measure: ({ keyspace, watchMs }, { control, signal }) => measure(control, keyspace, { watchMs, signal }),
  "refresh-stats": (keyspace, { control }) => refreshStats(control, keyspace),

  "start-move": ({ id, request }, { control }) => startMove(control, id, request),
  "rehearse-move": (request, { control }) => rehearseMove(control, request),
  "check-publications": ({ targets, publications }, { control }) =>
    Promise.all(targets.map((target) => refuseUnjoinable(control.nodes, target, publications))),
  "propose-plan": ({ id, request }, { control }) => proposePlan(control, id, request),
  "start-plan": (id, { control }) => startPlan(control, id),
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
  migration: {
    wakeOn: ["migration_runs"],
    pending: (control) => control.migrations.unfinished(),
    run: runMigrations,
  },
  "unfinished-change": {
    wakeOn: ["keyspaces"],
    pending: (control) => control.keyspaces.unsteady(),
    run: (keyspace, { control, signal }) => finishUnfinishedChange(control, keyspace, signal),
    retryMs: 500,
  },
  "node-upgrade": {
    everyMs: 30_000,
    run: (_, { control, signal, log }) => upgradeNodes(control.nodes, signal, log),
  },
  "reference-upkeep": {
    wakeOn: ["keyspaces", "moves"],
    pending: (control) => control.feeds.outOfStep(),
    run: alignReferenceStreams,
  },
  pruning: { everyMs: MINUTE, run: (_, { control }) => control.prune() },
};

type Watcher = (control: Control, log: Logger) => Closable;

/** What every process does for itself, with no lease. */
export const watchers: Watcher[] = [watchNodes, protectNodes];

/** The same, in a process that serves the API: only that hears the sidecars, and shows the dashboard. */
export const apiWatchers: Watcher[] = [expireSidecars, recordRates];

import type { Closable, Control } from "@reshard/control";
import { protections } from "@reshard/node";
import type { Logger } from "pino";
import { timePauses } from "./metrics.ts";
import { work } from "./move/runtime/work.ts";

/** Works on moves until closed. Closing hands each of them over at once, but never in the middle of a pause. */
export function startWorker(control: Control, log: Logger): Closable {
  const stop = new AbortController();
  const consumer = control.consume((id) => work(control, id, stop.signal, log.child({ move: id })));
  const reconciler = control.reconcile(log);
  const protection = control.protectNodes(protections, log);
  const stopTiming = timePauses(control);
  return {
    async close() {
      const closed = Promise.all([consumer.close(), reconciler.close(), protection.close()]);
      stop.abort();
      await closed;
      stopTiming();
    },
  };
}
export * from "./background.ts";
export * from "./balancer/look.ts";
export * from "./doctor/mend.ts";
export * from "./doctor/report.ts";
export * from "./failover/claim.ts";
export * from "./failover/watch.ts";
export * from "./janitor.ts";
export * from "./keyspaces/home/index.ts";
export * from "./keyspaces/home/ready.ts";
export * from "./keyspaces/register.ts";
export * from "./keyspaces/reshape/index.ts";
export * from "./keyspaces/resume.ts";
export * from "./keyspaces/rows/change.ts";
export * from "./keyspaces/unregister.ts";
export * from "./migrate/create/place-shards.ts";
export * from "./migrate/create/rows.ts";
export * from "./migrate/create/schemas.ts";
export * from "./migrate/definitions.ts";
export * from "./migrate/drift.ts";
export * from "./migrate/migrate.ts";
export * from "./migrate/node/copies.ts";
export * from "./migrate/runner.ts";
export * from "./move/proposal/create.ts";
export * from "./move/proposal/propose.ts";
export * from "./nodes/add.ts";
export * from "./nodes/remove.ts";
export * from "./nodes/set.ts";
export * from "./nodes/upgrade.ts";
export * from "./plans/commands.ts";
export * from "./plans/draft.ts";
export * from "./plans/forecast.ts";
export * from "./plans/runner.ts";
export * from "./sharing.ts";
export * from "./stats/measure.ts";
export * from "./webhooks/courier.ts";
export * from "./webhooks/send.ts";

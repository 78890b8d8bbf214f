import type { Closable, Control } from "@reshard/control";
import { protections } from "@reshard/postgres";
import type { Logger } from "pino";
import { timePauses } from "./metrics.ts";
import { work } from "./runtime/work.ts";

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

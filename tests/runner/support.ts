import {
  backgroundOperation,
  dispatchRequests,
  requestOperation,
} from "../../apps/worker/src/runner/handlers.ts";
import { Runner } from "../../apps/worker/src/runner/runner.ts";

/** A runner with these operations only. `onMove` is given each move's lease, and keeps it until it returns. */
export async function startRunner(control, log, { onMove, requests, background = {} }) {
  const operations = Object.fromEntries(
    Object.entries(background).map(([kind, own]) => [kind, backgroundOperation(kind, own, control, log)]),
  );
  if (requests) operations.request = requestOperation(dispatchRequests(requests, control, log), control);
  if (onMove) {
    operations.move = {
      queue: "moves",
      wakeOn: ["moves"],
      pending: () => control.moves.pending(),
      async run(id, stopping) {
        const lease = await control.moves.take(id);
        if (lease) await onMove(lease, stopping).finally(() => lease.release());
      },
    };
  }
  const runner = new Runner(operations, log);
  await runner.open(control);
  return { [Symbol.asyncDispose]: () => runner.close() };
}

import type { Closable, Control } from "@reshard/control";
import type { Logger } from "pino";
import { timePauses } from "../metrics.ts";
import { backgroundOperation, dispatchRequests, requestOperation } from "./handlers.ts";
import { cutoverRecovery, moves } from "./moves.ts";
import { apiWatchers, backgroundOperations, requestHandlers, watchers } from "./operations.ts";
import { type Operation, Runner } from "./runner.ts";

export interface RunnerOptions {
  /** Whether this process works on moves and reference streams. */
  moves: boolean;
  /** Whether it serves the API. */
  api: boolean;
}

/** Runs every operation until closed. Closing hands each move over at once, but never in the middle of a pause. */
export async function startRunner(control: Control, options: RunnerOptions, log: Logger): Promise<Closable> {
  const handle = dispatchRequests(requestHandlers, control, log);
  const operations: Record<string, Operation> = {
    request: requestOperation(handle, control),
    ...(options.moves ? { move: moves(control, log) } : { "cutover-recovery": cutoverRecovery(control) }),
  };
  for (const [kind, operation] of Object.entries(backgroundOperations))
    operations[kind] = backgroundOperation(kind, operation, control, log);

  const runner = new Runner(operations, log);
  await runner.open(control);
  control.operations.localRunner = { start: (id) => runner.start("request", id), handle };
  const parts = [
    runner,
    ...[...watchers, ...(options.api ? apiWatchers : [])].map((start) => start(control, log)),
  ];
  const stopTiming = timePauses(control);
  return {
    async close() {
      control.operations.localRunner = undefined;
      await Promise.all(parts.map((part) => part.close()));
      stopTiming();
    },
  };
}

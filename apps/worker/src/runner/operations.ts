import type { Closable, Control } from "@reshard/control";
import type { Logger } from "pino";
import { alignReferenceStreams } from "../janitor.ts";
import { protections } from "../protections.ts";
import type { BackgroundOperation, RequestHandlers } from "./handlers.ts";

/** What the orchestrator requests and waits for. `Requests`, in the control package, gives the types. */
export const requestHandlers: RequestHandlers = {
  ping: async (text) => text,
};

/** What the runners find for themselves. Each subject is worked on by one process at a time. */
export const backgroundOperations: Record<string, BackgroundOperation> = {
  "reference-upkeep": {
    wakeOn: ["keyspaces", "moves"],
    pending: (control) => control.feeds.outOfStep(),
    run: (keyspace, { control }) => alignReferenceStreams(control, keyspace),
  },
  pruning: { everyMs: 60_000, run: (_, { control }) => control.prune() },
};

/** What every process does for itself, with no lease. */
export const watchers: ((control: Control, log: Logger) => Closable)[] = [
  (control, log) => control.protectNodes(protections, log),
];

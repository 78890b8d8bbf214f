import type { DoctorReport } from "@reshard/contract";
import type { Placement } from "../maps.ts";

/**
 * The operations that the orchestrator may request, with what each takes and gives. The worker's `requestHandlers`
 * must have a handler for each. Both values are structured-cloned: dates and maps survive, classes do not.
 */
export interface Requests {
  diagnose: { input: null; result: DoctorReport };
  repair: { input: null; result: DoctorReport };
  "claim-shards": { input: { node: string; keyspace: string; shards: number[] }; result: Placement[] };
  ping: { input: string; result: string };
}

export type RequestKind = keyof Requests;

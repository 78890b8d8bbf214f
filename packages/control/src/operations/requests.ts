/**
 * The operations that the orchestrator may request, with what each takes and gives. The worker's `requestHandlers`
 * must have a handler for each. Both values are structured-cloned: dates and maps survive, classes do not.
 */
export interface Requests {
  ping: { input: string; result: string };
}

export type RequestKind = keyof Requests;

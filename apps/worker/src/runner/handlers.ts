import { addAbortListener } from "node:events";
import type { Control, RequestHandler, RequestKind, Requests } from "@reshard/control";
import { withConnectionScope } from "@reshard/node";
import type { Logger } from "pino";
import type { Operation } from "./runner.ts";

const STOP_WITHIN_MS = 3000;

/**
 * Waits for `work`, but only briefly once the service stops. Background work may be deep in a check, and is safe to
 * abandon. A request that takes longer loses its lease as the service closes.
 */
async function unlessAbandoned(work: Promise<unknown>, stopping: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  using _stopping = addAbortListener(stopping, () => setTimeout(resolve, STOP_WITHIN_MS).unref());
  await Promise.race([work, promise]);
}

export interface OperationContext {
  control: Control;
  /** Aborts when the lease is lost. Also, for a request, when its caller gives up, and otherwise when the service stops. */
  signal: AbortSignal;
  log: Logger;
}

export type RequestHandlers = {
  [Kind in RequestKind]: (
    input: Requests[Kind]["input"],
    context: OperationContext,
  ) => Promise<Requests[Kind]["result"]>;
};

/** Work that nobody waits for. It may be cut short and begun again in another process at any point. */
export interface BackgroundOperation extends Pick<Operation, "wakeOn" | "everyMs" | "staggered"> {
  /** The subjects that have work to do, now or `inMs` from now. By default there is always one, without a name. */
  pending?(control: Control): Promise<(string | { subject: string; inMs: number })[]>;
  /** With `wakeOn`, it is run again at once if it returns while its subject is still pending. */
  run(subject: string, context: OperationContext): Promise<unknown>;
  /** The backoff after `run` has thrown. One second by default. */
  retryMs?: number;
}

/** Calls a request's handler. The request's signal cuts its connections to nodes. */
export const dispatchRequests =
  (handlers: RequestHandlers, control: Control, log: Logger): RequestHandler =>
  (kind, input, signal) =>
    withConnectionScope({ signalFor: () => signal }, () => handlers[kind](input, { control, signal, log }));

/** All requests are one kind to the runner, with the request's id for a subject. */
export const requestOperation = (
  handle: RequestHandler,
  { operations }: Pick<Control, "operations">,
): Operation => ({
  queue: "operations",
  wakeOn: ["requests"],
  pending: () => operations.pending(),
  run: (id, stopping) => unlessAbandoned(operations.run(id, handle), stopping),
});

export function backgroundOperation(
  kind: string,
  { retryMs = 1000, pending = async () => [""], run, ...schedule }: BackgroundOperation,
  control: Control,
  log: Logger,
): Operation {
  const subjects = async () =>
    (await pending(control)).map((work) => (typeof work === "string" ? { subject: work, inMs: 0 } : work));
  return {
    queue: "operations",
    ...schedule,
    async pending() {
      const wanted = await subjects();
      const leases = wanted.length > 0 ? await control.leases.list(kind) : [];
      return wanted.map(({ subject, inMs }) => {
        const lease = leases.find((lease) => lease.subject === subject);
        return { subject, held: lease?.held ?? false, inMs: Math.max(inMs, lease?.inMs ?? 0) };
      });
    },
    run: (subject, stopping) =>
      control.leases.hold({ kind, subject, retryMs }, async (lost) => {
        // Another process may have done the work since this one was woken.
        if (!(await subjects()).some((work) => work.subject === subject && work.inMs === 0)) return;

        const signal = AbortSignal.any([stopping, lost]);
        await unlessAbandoned(run(subject, { control, signal, log }), stopping);
      }),
  };
}

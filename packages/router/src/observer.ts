export type CallKind = "query" | "transaction" | "scatter";

/** `refused`: the node is not the owner, or has another generation. `conflict`: 40001 or 40P01. */
export type RetryReason = "refused" | "conflict" | "connection";

/** Told what a router does. Its methods run inside calls, so they should be quick. */
export interface Observer {
  /** A call has ended, after all its tries. */
  onCall?(event: {
    keyspace: string;
    kind: CallKind;
    seconds: number;
    failed: boolean;
    error: unknown;
  }): void;
  onRetry?(event: { keyspace: string; node: string; reason: RetryReason }): void;
  /** The router has started, or has heard from the orchestrator. */
  onMap?(event: { keyspace: string; version: number; generation: number }): void;
}

/** An observer that throws must not make a call that committed look as if it had failed. */
export function shielded(observer: Observer | undefined, report: (error: Error) => void): Observer {
  const shield = <Event>(listener?: (event: Event) => void) =>
    listener &&
    ((event: Event) => {
      try {
        listener.call(observer, event);
      } catch (error) {
        report(error as Error);
      }
    });
  return {
    onCall: shield(observer?.onCall),
    onRetry: shield(observer?.onRetry),
    onMap: shield(observer?.onMap),
  };
}

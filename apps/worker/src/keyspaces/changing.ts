import { AsyncLocalStorage } from "node:async_hooks";
import type { Control, LockRequest, Node } from "@reshard/control";
import { type ConnectionScope, lineageOf, withConnectionScope } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";

interface ChangeOptions extends Pick<LockRequest, "waitMs" | "signal"> {
  /** The nodes that it may give their first shards, which cannot be removed meanwhile. */
  nodes?: string[];
}

const current = new AsyncLocalStorage<Change>();

/**
 * Runs slow work on a keyspace under that keyspace's lock. Urgent requests do not wait for it but cut it short:
 * a claim ends all its connections to nodes, and a failover those to the one node. Like a crash, that leaves
 * what the next try finishes. The work must write its result to the control database through `publish`.
 */
export function changeKeyspace<T>(
  control: Control,
  name: string,
  purpose: LockRequest["purpose"],
  work: () => Promise<T>,
  { nodes = [], ...wait }: ChangeOptions = {},
): Promise<T> {
  const { locks, changes } = control;
  const run = async (signal: AbortSignal) => {
    const change = new Change(control, signal, await control.nodes.list());
    // `publish` checks again, so a check that fails here only lets the work go on for longer.
    using _watch = changes.on(["nodes"], undefined, () => void change.noticeFailovers().catch(() => {}));
    return await current.run(change, () => withConnectionScope(change, work));
  };
  // The innermost call takes the last lock.
  const locked = [...new Set(nodes)].sort().reduceRight(
    (inner, node) => () => locks.hold({ ...wait, on: `node ${node}`, purpose, shared: true }, inner),
    () => locks.hold({ ...wait, on: `keyspace ${name}`, purpose }, run),
  );
  return locked();
}

export function publish<T>(control: Control, write: () => Promise<T>): Promise<T> {
  return current.getStore()?.publish(write) ?? control.exclusively(write);
}

export function throwIfInterrupted(): void {
  current.getStore()?.signal.throwIfAborted();
}

/** Slow work that holds a keyspace's lock. */
export class Change implements ConnectionScope {
  /** Aborts when the keyspace's lock is lost, or a claim wants it. */
  readonly signal: AbortSignal;
  readonly #control: Pick<Control, "nodes" | "exclusively">;
  /** Each node as it was at the start, with the servers and timelines that the work's connections have led to. */
  readonly #nodes: Map<
    string,
    { before: Node; used: boolean; lineages: Set<string>; replaced: AbortController }
  >;

  constructor(control: Pick<Control, "nodes" | "exclusively">, signal: AbortSignal, nodes: Node[]) {
    this.signal = signal;
    this.#control = control;
    this.#nodes = new Map(
      nodes.map((before) => [
        before.name,
        { before, used: false, lineages: new Set(), replaced: new AbortController() },
      ]),
    );
  }

  /** Writes a result to the control database under the fleet's lock, unless the change has been cut short. */
  publish<T>(write: () => Promise<T>): Promise<T> {
    return this.#control.exclusively(async () => {
      await this.noticeFailovers();
      for (const { replaced } of this.#nodes.values()) replaced.signal.throwIfAborted();
      this.signal.throwIfAborted();
      return write();
    });
  }

  signalFor(name: string): AbortSignal {
    const node = this.#nodes.get(name);
    if (!node) return this.signal;
    node.used = true;
    return AbortSignal.any([this.signal, node.replaced.signal]);
  }

  connected(name: string, lineage: string): void {
    this.#nodes.get(name)?.lineages.add(lineage);
  }

  async noticeFailovers(): Promise<void> {
    for (const now of await this.#control.nodes.list()) {
      const node = this.#nodes.get(now.name);
      // Another password or name of the same server leaves promotedAt as it is.
      if (!node?.used || Number(node.before.promotedAt) === Number(now.promotedAt)) continue;
      // A promotion behind the same URL is recorded a moment late, when work may have begun on the new server.
      if (node.before.url === now.url && node.lineages.values().every((seen) => seen === lineageOf(now)))
        continue;
      const message = `Node ${now.name} has failed over, which cut short the work on it`;
      node.replaced.abort(new ReshardError("interrupted", message, "Send the request again."));
    }
  }
}

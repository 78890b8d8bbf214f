import type { Control, LockRequest, Nodes } from "@reshard/control";
import { type ConnectionScope, lineageOf, withConnectionScope } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";

/** What slow work gets while it holds a keyspace's lock. */
export interface Change {
  keyspace: string;
  /** Aborts when the keyspace's lock is lost, or a claim wants it. */
  signal: AbortSignal;
  /** Writes a result to the control database under the fleet's lock, unless the change has been cut short. */
  publish<T>(write: () => Promise<T>): Promise<T>;
}

interface ChangeOptions extends Pick<LockRequest, "waitMs" | "signal"> {
  /** The nodes that it may give their first shards, which cannot be removed meanwhile. */
  nodes?: string[];
}

/**
 * Runs slow work on a keyspace under that keyspace's lock. Urgent requests do not wait for it but cut it short:
 * a claim ends all its connections to nodes, and a failover those to the one node. Like a crash, that leaves
 * what the next try finishes.
 */
export function changeKeyspace<T>(
  control: Pick<Control, "locks" | "changes" | "nodes" | "exclusively">,
  keyspace: string,
  purpose: LockRequest["purpose"],
  work: (change: Change) => Promise<T>,
  { nodes = [], ...wait }: ChangeOptions = {},
): Promise<T> {
  const { locks, changes } = control;
  async function run(signal: AbortSignal): Promise<T> {
    const { scope, check } = await watchForFailovers(control.nodes, signal);
    // `publish` checks again, so a check that fails here only lets the work go on for longer.
    using _watch = changes.on(["nodes"], undefined, () => void check().catch(() => {}));
    const publish: Change["publish"] = (write) =>
      control.exclusively(async () => {
        await check();
        signal.throwIfAborted();
        return write();
      });
    return await withConnectionScope(scope, () => work({ keyspace, signal, publish }));
  }
  // The innermost call takes the last lock.
  const locked = [...new Set(nodes)].sort().reduceRight(
    (inner, node) => () => locks.hold({ ...wait, on: `node ${node}`, purpose, shared: true }, inner),
    () => locks.hold({ ...wait, on: `keyspace ${keyspace}`, purpose }, run),
  );
  return locked();
}

/** If a node that the work in `scope` has used is now another server, `check` cuts the connections to it, and throws. */
async function watchForFailovers(nodes: Nodes, signal: AbortSignal) {
  const atStart = new Map((await nodes.list()).map((node) => [node.name, node]));
  const used = new Map<string, { lineages: Set<string>; replaced: AbortController }>();
  const scope: ConnectionScope = {
    signalFor(name) {
      const use = used.get(name) ?? { lineages: new Set(), replaced: new AbortController() };
      used.set(name, use);
      return AbortSignal.any([signal, use.replaced.signal]);
    },
    connected: (name, lineage) => void used.get(name)?.lineages.add(lineage),
  };
  async function check(): Promise<void> {
    for (const now of await nodes.list()) {
      const [before, use] = [atStart.get(now.name), used.get(now.name)];
      // Another password or name of the same server leaves promotedAt as it is.
      if (!before || !use || Number(before.promotedAt) === Number(now.promotedAt)) continue;
      // A promotion behind the same URL is recorded a moment late, when work may have begun on the new server.
      if (before.url === now.url && use.lineages.values().every((seen) => seen === lineageOf(now))) continue;
      const message = `Node ${now.name} has failed over, which cut short the work on it`;
      use.replaced.abort(new ReshardError("interrupted", message));
    }
    for (const { replaced } of used.values()) replaced.signal.throwIfAborted();
  }
  return { scope, check };
}

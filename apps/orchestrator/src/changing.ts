import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { Control, Node } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";

type Purpose = Parameters<Control["locks"]["hold"]>[0]["purpose"];

export interface ChangeOptions {
  /** The nodes that it may give their first shards, which cannot be removed meanwhile. */
  nodes?: string[];
  waitMs?: number;
}

interface Change {
  /** Aborts when the keyspace's lock is lost, or a claim wants it. */
  stopped: AbortSignal;
  /** The nodes as they were when it began. */
  known: Map<string, Node>;
  /** For each node that it has connected to. Aborts when that has become another server. */
  replaced: Map<string, AbortController>;
}

const POLL_MS = 250;

/** Lets each connection to a node, however deep in a change it is made, end with that change's right to work. */
const current = new AsyncLocalStorage<Change>();

const interrupted = (purpose: string, cause: string) =>
  new ReshardError("interrupted", `${cause}, which cut short ${purpose}`, "Send the request again.");

/**
 * Runs slow work on a keyspace under that keyspace's lock. Urgent requests do not wait for it but cut it short:
 * a claim ends all its connections to nodes, and a failover those to the one node. Like a crash, that leaves
 * what the next try finishes. The work must write its result to the control database through `publish`.
 */
export function changeKeyspace<T>(
  control: Control,
  name: string,
  purpose: Purpose,
  work: () => Promise<T>,
  { nodes = [], waitMs }: ChangeOptions = {},
): Promise<T> {
  const { locks } = control;
  const run = async (lost: AbortSignal) => {
    const [claimed, over] = [new AbortController(), new AbortController()];
    const known = new Map((await control.nodes.list()).map((node) => [node.name, node]));
    const change: Change = { stopped: AbortSignal.any([lost, claimed.signal]), known, replaced: new Map() };
    const poll = async () => {
      await noticeFailovers(control, change);
      if (purpose !== "a claim" && (await locks.holders([`claims in ${name}`])).size > 0)
        claimed.abort(interrupted(purpose, `Shards of ${name} are being claimed`));
    };
    const watch = async () => {
      // If the control database fails, the lock is lost too.
      while (await sleep(POLL_MS, true, { signal: over.signal }).catch(() => false))
        await poll().catch(() => {});
    };
    void watch();
    return current.run(change, work).finally(() => over.abort());
  };
  // The innermost call takes the last lock.
  const locked = [...new Set(nodes)].sort().reduceRight(
    (inner, node) => () => locks.hold({ on: `node ${node}`, purpose, shared: true, waitMs }, inner),
    () => locks.hold({ on: `keyspace ${name}`, purpose, waitMs }, run),
  );
  return locked();
}

/** Writes a change's result under the fleet's lock, unless the change has been cut short. */
export function publish<T>(control: Control, write: () => Promise<T>): Promise<T> {
  return control.exclusively(async () => {
    const change = current.getStore();
    if (change) await noticeFailovers(control, change);
    for (const { signal } of change?.replaced.values() ?? []) signal.throwIfAborted();
    throwIfInterrupted();
    return write();
  });
}

export function throwIfInterrupted(): void {
  current.getStore()?.stopped.throwIfAborted();
}

/** What cuts a connection to the node, if the caller is inside `changeKeyspace`. */
export function interruptionOf(node: string): AbortSignal | undefined {
  const change = current.getStore();
  if (!change) return undefined;
  const replaced = change.replaced.get(node) ?? new AbortController();
  change.replaced.set(node, replaced);
  return AbortSignal.any([change.stopped, replaced.signal]);
}

async function noticeFailovers(control: Control, { known, replaced }: Change): Promise<void> {
  const serverOf = ({ url, identity, timeline }: Node) => `${identity} ${timeline} ${url}`;
  for (const node of await control.nodes.list()) {
    const before = known.get(node.name);
    // Another name of the same server leaves promotedAt as it is, and a claim changes nothing else.
    if (
      before &&
      Number(before.promotedAt) !== Number(node.promotedAt) &&
      serverOf(before) !== serverOf(node)
    )
      replaced.get(node.name)?.abort(interrupted("the work on it", `Node ${node.name} has failed over`));
  }
}

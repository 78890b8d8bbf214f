import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { Control, Node } from "@reshard/control";
import { lineageOf, withConnectionScope } from "@reshard/node";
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
  visits: Map<string, Visits>;
}

/** A change's connections to one node. */
interface Visits {
  /** The servers and timelines that they led to. */
  lineages: Set<string>;
  /** Aborts when the node has become another server than that. */
  replaced: AbortController;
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
    const change: Change = { stopped: AbortSignal.any([lost, claimed.signal]), known, visits: new Map() };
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
    const scope = {
      signalFor: (node: string) => AbortSignal.any([change.stopped, visitsTo(change, node).replaced.signal]),
      connected: (node: string, lineage: string) => visitsTo(change, node).lineages.add(lineage),
    };
    return current.run(change, () => withConnectionScope(scope, work)).finally(() => over.abort());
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
    for (const { replaced } of change?.visits.values() ?? []) replaced.signal.throwIfAborted();
    throwIfInterrupted();
    return write();
  });
}

export function throwIfInterrupted(): void {
  current.getStore()?.stopped.throwIfAborted();
}

function visitsTo(change: Change, node: string): Visits {
  const visits = change.visits.get(node) ?? { lineages: new Set(), replaced: new AbortController() };
  change.visits.set(node, visits);
  return visits;
}

async function noticeFailovers(control: Control, { known, visits }: Change): Promise<void> {
  for (const node of await control.nodes.list()) {
    const [before, visited] = [known.get(node.name), visits.get(node.name)];
    // Another password or name of the same server leaves promotedAt as it is.
    if (!before || !visited || Number(before.promotedAt) === Number(node.promotedAt)) continue;
    // A promotion behind the same URL is recorded a moment late, when work may have begun on the new server.
    if (before.url !== node.url || visited.lineages.values().some((lineage) => lineage !== lineageOf(node)))
      visited.replaced.abort(interrupted("the work on it", `Node ${node.name} has failed over`));
  }
}

import { AsyncLocalStorage } from "node:async_hooks";
import { type NodeAddress, withClient } from "@reshard/postgres";
import { hasCode, ReshardError } from "@reshard/shardmap";
import { upgradeNode } from "./schema/upgrade.ts";
import { identifyNode, lineageOf } from "./server.ts";

export type Client = Parameters<Parameters<typeof withClient>[1]>[0];

/** Decides when the connections that an operation opens through this file must end. */
export interface ConnectionScope {
  /** Cuts the operation's connections to the node. Its reason is what the work on them fails with. */
  signalFor(node: string): AbortSignal;
  /** Told which server and timeline each new connection has led to. */
  connected?(node: string, lineage: string): void;
}

const scopes = new AsyncLocalStorage<ConnectionScope[]>();

/** Runs `work` so that the scope applies to every connection in it, however deep. Enclosing scopes still apply. */
export function withConnectionScope<T>(scope: ConnectionScope, work: () => Promise<T>): Promise<T> {
  return scopes.run([...(scopes.getStore() ?? []), scope], work);
}

/** Rethrows an error as `node-error`, so that it is not taken for a fault of the control database or of reshard. */
export function blame(nodes: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof ReshardError || !(error instanceof Error) || error instanceof TypeError) throw error;
    throw new ReshardError("node-error", `A statement on node ${nodes} failed: ${error.message}`);
  };
}

const SHORT_WORK_MS = 120_000;
const LONG_WORK_MS = 3_600_000;

export interface VisitOptions {
  timeoutMs?: number;
  /** Whether the node's `reshard` schema is first brought up to date. By default it is. */
  upgrade?: boolean;
  applicationName?: string;
  signal?: AbortSignal;
}

export async function visit<T>(
  node: NodeAddress,
  use: (client: Client) => Promise<T>,
  options: VisitOptions,
) {
  const { timeoutMs = SHORT_WORK_MS, upgrade = true, applicationName = "reshard" } = options;
  const active = scopes.getStore() ?? [];
  const interrupted = AbortSignal.any(active.map((scope) => scope.signalFor(node.name)));
  const timeout = new AbortController();
  using _timer = setTimeout(
    () => timeout.abort(new Error(`no answer within ${timeoutMs / 1000} s`)),
    timeoutMs,
  );
  const work = async (client: Client) => {
    for (const scope of active) scope.connected?.(node.name, lineageOf(await identifyNode(client)));
    if (upgrade) await upgradeNode(client);
    return use(client);
  };
  try {
    return await withClient(node, work, {
      applicationName,
      signal: AbortSignal.any([timeout.signal, interrupted, options.signal ?? []].flat()),
    });
  } catch (error) {
    interrupted.throwIfAborted();
    return blame(node.name)(timeout.signal.reason ?? error);
  }
}

/** Runs up to two minutes of work on a connection of its own, with the node's `reshard` schema up to date. */
export function onNode<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, use, {});
}

/** Like `onNode`, with an hour's time, for work that reads or locks every table. */
export function atLength<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, use, { timeoutMs: LONG_WORK_MS });
}

/** Leaves the `reshard` schema in the format that it has: for a database that may be no node, and for urgent work. */
export function withoutUpgrade<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, use, { upgrade: false });
}

export const cannotConnect = (error: unknown): boolean =>
  hasCode(error, "node-unreachable", "node-login-refused");

/** For `catch`: a node that cannot be reached gives `fallback`, and any other error stands. */
export const ifUnreachable =
  <T>(fallback: T) =>
  (error: unknown): T => {
    if (cannotConnect(error)) return fallback;
    throw error;
  };

import { identifyNode, lineageOf, upgradeNode } from "@reshard/node";
import { type NodeAddress, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { visitsTo } from "./keyspaces/changing.ts";

export type Client = Parameters<Parameters<typeof withClient>[1]>[0];

/** Keeps a node's fault from passing for one of the control database or the orchestrator. */
export function blame(nodes: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof ReshardError || !(error instanceof Error) || error instanceof TypeError) throw error;
    throw new ReshardError(
      "node-error",
      `A statement on node ${nodes} failed: ${error.message}`,
      "Check that the node is healthy, and that its role has the privileges that reshard needs.",
    );
  };
}

const shortWorkMs = 120_000;
const longWorkMs = 3_600_000;

async function visit<T>(
  node: NodeAddress,
  withinMs: number,
  use: (client: Client) => Promise<T>,
): Promise<T> {
  const { interruption, lineages } = visitsTo(node.name) ?? {};
  const timeout = new AbortController();
  using _timer = setTimeout(
    () => timeout.abort(new Error(`no answer within ${withinMs / 1000} s`)),
    withinMs,
  );
  const signal = AbortSignal.any([timeout.signal, ...(interruption ? [interruption] : [])]);
  const noteServer = async (client: Client) => lineages?.add(lineageOf(await identifyNode(client)));
  try {
    return await withClient(node, (client) => noteServer(client).then(() => use(client)), { signal });
  } catch (error) {
    interruption?.throwIfAborted();
    return blame(node.name)(timeout.signal.reason ?? error);
  }
}

const upgraded =
  <T>(use: (client: Client) => Promise<T>) =>
  (client: Client) =>
    upgradeNode(client).then(() => use(client));

export function onNode<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, shortWorkMs, upgraded(use));
}

/** For work that reads or locks every table. */
export function atLength<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, longWorkMs, upgraded(use));
}

/** Leaves the `reshard` schema in the format that it has: for a database that may be no node, and for urgent work. */
export function withoutUpgrade<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return visit(node, shortWorkMs, use);
}

export const cannotConnect = (error: unknown): boolean =>
  error instanceof ReshardError && (error.code === "node-unreachable" || error.code === "node-login-refused");

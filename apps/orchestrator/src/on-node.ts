import { type NodeAddress, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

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

export function onNode<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return withClient(node, use).catch(blame(node.name));
}

const longWorkMs = 3_600_000;

/** For work that reads or locks every table. */
export function atLength<T>(node: NodeAddress, use: (client: Client) => Promise<T>): Promise<T> {
  return withClient(node, use, { signal: AbortSignal.timeout(longWorkMs) }).catch(blame(node.name));
}

export const cannotConnect = (error: unknown): boolean =>
  error instanceof ReshardError && (error.code === "node-unreachable" || error.code === "node-login-refused");

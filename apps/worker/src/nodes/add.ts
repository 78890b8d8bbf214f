import { isDeepStrictEqual } from "node:util";
import { MAX_NODES } from "@reshard/contract";
import type { Control, NewNode, Node } from "@reshard/control";
import {
  type Client,
  cannotConnect,
  identifyNode,
  isSameDatabase,
  readCluster,
  withoutUpgrade,
} from "@reshard/node";
import { type NodeAddress, retry } from "@reshard/postgres";
import { hasCode, ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";

export type Server = Pick<Node, "identity" | "timeline">;

/** Registers a database as a node. */
export function addNode(
  control: Pick<Control, "nodes" | "exclusively">,
  node: Omit<NewNode, "identity">,
): Promise<Node> {
  const { nodes } = control;
  const readFleet = async () => refuseNewcomer(node.name, await nodes.list());
  return optimistically(async () => {
    const before = await readFleet();
    const server = await checkServer(nodes, node);
    return control.exclusively(async () => {
      if (!sameServers(before, await readFleet(), server.identity)) throw changedMeanwhile(node.name);
      return nodes.save({ ...node, ...server });
    });
  });
}

/** Upgrades the `reshard` schema on nodes that nothing else touches: at the start, and after one was down or restored. */
export async function upgradeNodes(nodes: Control["nodes"], signal: AbortSignal, log: Logger): Promise<void> {
  const { failures } = await readCluster(await nodes.addresses(), {}, { signal });
  signal.throwIfAborted();
  for (const { node, error } of failures.filter(({ error }) => !cannotConnect(error)))
    log.warn({ node: node.name, reason: error.message }, "the node's schema could not be upgraded");
}

function refuseNewcomer(name: string, fleet: Node[]): Node[] {
  if (fleet.some((node) => node.name === name)) {
    throw new ReshardError("node-exists", `There is already a node named ${name}`);
  }
  if (fleet.length < MAX_NODES) return fleet;
  throw new ReshardError("too-many-nodes", `A fleet has at most ${MAX_NODES} nodes`);
}

const MAX_TRIES = 10;

/**
 * A node's URL is checked with no lock held, so that a failover waits for nothing slow. `attempt` then saves under
 * the fleet's lock, or throws `changedMeanwhile` if what it went by is no longer so, and is run again.
 */
export function optimistically(attempt: () => Promise<Node>): Promise<Node> {
  return retry(attempt, {
    tries: MAX_TRIES,
    firstDelayMs: 0,
    shouldRetry: (error) => hasCode(error, "interrupted"),
  });
}

export const changedMeanwhile = (name: string) =>
  new ReshardError(
    "interrupted",
    `Node ${name}, its shards or its moves changed each of the ${MAX_TRIES} times that its URL was checked`,
    "Pause its moves, and send the request again.",
  );

/** Whether the nodes with this identity, which `checkServer` has told apart, are the same in both lists. */
export function sameServers(before: Node[], after: Node[], identity: string): boolean {
  const serversIn = (fleet: Node[]) =>
    fleet.flatMap((node) => (node.identity === identity ? [[node.name, node.url, node.timeline]] : []));
  return isDeepStrictEqual(serversIn(before), serversIn(after));
}

/** Refuses a database that cannot be this node, and otherwise returns its identity and timeline. */
export async function checkServer(nodes: Control["nodes"], node: NodeAddress): Promise<Server> {
  const others = (await nodes.list()).filter(({ name }) => name !== node.name);
  const { identity, timeline, version, standby } = await withoutUpgrade(node, identifyNode);
  if (version < 15) {
    throw new ReshardError("version-too-old", `Node ${node.name} runs PostgreSQL ${version}`);
  }
  if (standby) throw new ReshardError("node-is-standby", `Node ${node.name} is a standby`);
  for (const other of others.filter((other) => other.identity === identity)) {
    const registered = await nodes.address(other.name);
    await withoutUpgrade(node, (client) => refuseSame(node.name, client, registered));
  }
  return { identity, timeline };
}

/** A physical clone shares its original's identity, and only a probe of both tells them apart. */
async function refuseSame(name: string, client: Client, registered: NodeAddress): Promise<void> {
  const same = await withoutUpgrade(registered, (other) => isSameDatabase(client, other)).catch((error) => {
    if (!cannotConnect(error)) throw error;
    throw new ReshardError(
      "same-database",
      `${name} has the identity of node ${registered.name}, which cannot be reached to tell whether they are one database`,
      `If ${registered.name} has a new address, change its URL. If this is a clone, make ${registered.name} reachable first.`,
    );
  });
  if (same) {
    throw new ReshardError(
      "same-database",
      `${name} is the database that is registered as node ${registered.name}`,
      `Use it under the name ${registered.name}: a database can be only one node.`,
    );
  }
}

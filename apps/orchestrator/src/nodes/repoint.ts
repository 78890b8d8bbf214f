import { addressOf, type Control, type Node } from "@reshard/control";
import { identifyNode, isSameDatabase, type NodeAddress, sqlState } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { fenceAll, fenceOutdated } from "../failover/fence.ts";
import { cannotConnect, onNode } from "../on-node.ts";
import { admit } from "./admit.ts";
import { readUse, refuseStranger } from "./use.ts";

/** A server that is starting, stopping or in recovery. */
const NOT_SERVING = "57P03";

/** Saves a node with a new URL. `force` accepts a database that is behind, as a restored backup is. */
export async function repoint(control: Control, node: Node, force: boolean): Promise<Node> {
  const { name } = node;
  const [former, next] = [await control.nodeAddress(name), { name, url: node.url }];
  const found = await admit(control, next);
  const sameIdentity = found.identity === node.identity;
  const use = await readUse(control, name);
  if (!force) await refuseStranger(next, use, sameIdentity);
  if (!force && sameIdentity && found.timeline < node.timeline) {
    throw new ReshardError(
      "stale-primary",
      `The new URL leads to timeline ${found.timeline}, and node ${name} has been on timeline ${node.timeline}`,
      "Give the URL of the promoted server. If this one is to replace it, with the loss of what it lacks, add force.",
    );
  }
  const there = await probe(former, next);
  const mayTakeWrites = there === "another primary" || there === "closed to reshard";
  if (mayTakeWrites && !force && Object.values(use).some((uses) => uses.length > 0)) {
    throw new ReshardError(
      "still-primary",
      `The server at the old URL of node ${name} ${there === "another primary" ? "still takes writes" : "is up, and turns reshard away"}, and the new URL leads to another`,
      "Stop the old server first. Or add force, which fences its shards if it can and gives up the writes that only it has.",
    );
  }
  // Only a password or a name has changed.
  if (there === "the same" && sameIdentity && found.timeline === node.timeline && !force)
    return control.nodes.save(node);

  if (there === "another primary") await fenceAll(former);
  await fenceOutdated(control, next);
  const saved = await control.nodes.save({ ...node, ...found, promotedAt: new Date(), settled: false });
  await control.moves.interruptOn(name, `${name} has a new URL, on timeline ${found.timeline}`);
  return saved;
}

/** What the old URL leads to now. Only a server that does not answer counts as down. */
async function probe(former: NodeAddress, next: NodeAddress) {
  try {
    return await onNode(former, async (old) => {
      if ((await identifyNode(old)).standby) return "no primary";
      return (await onNode(next, (client) => isSameDatabase(client, old))) ? "the same" : "another primary";
    });
  } catch (error) {
    if (!cannotConnect(error)) throw error;
    const { code, cause } = error as ReshardError;
    if (code === "node-unreachable" && (sqlState(cause) ?? NOT_SERVING) === NOT_SERVING) return "no primary";
    return placeOf(former) === placeOf(next) ? "the same" : "closed to reshard";
  }
}

function placeOf({ url }: NodeAddress): string {
  const { host, pathname, searchParams } = new URL(addressOf(url));
  return JSON.stringify([host, pathname, searchParams.get("host")]);
}

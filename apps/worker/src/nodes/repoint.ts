import { addressOf } from "@reshard/contract";
import type { Control, Node } from "@reshard/control";
import { cannotConnect, identifyNode, isSameDatabase, withoutUpgrade } from "@reshard/node";
import { type NodeAddress, sqlState } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { fenceAll, fenceOutdated, restoreHomes } from "../failover/fence.ts";
import { admit } from "./admit.ts";
import { refuseStranger, type Use } from "./use.ts";

/** A server that is starting, stopping or in recovery. */
const NOT_SERVING = "57P03";

/**
 * Judges a node's new URL, and fences what must be fenced before it is saved. Returns the server that the node
 * becomes, or nothing if only a password or a name has changed. `force` accepts a database that is behind, as a
 * restored backup is.
 */
export async function prepareRepoint(
  control: Control,
  node: Node,
  next: NodeAddress,
  use: Use,
  force: boolean,
): Promise<Pick<Node, "identity" | "timeline"> | undefined> {
  const { name } = node;
  const former = await control.nodeAddress(name);
  const found = await admit(control, next);
  const sameIdentity = found.identity === node.identity;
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
  if (there === "the same" && sameIdentity && found.timeline === node.timeline && !force) return undefined;

  if (there === "another primary") await fenceAll(former);
  await fenceOutdated(control, next);
  await restoreHomes(control, next);
  return found;
}

/** What the old URL leads to now. Only a server that does not answer counts as down. */
async function probe(former: NodeAddress, next: NodeAddress) {
  try {
    return await withoutUpgrade(former, async (old) => {
      if ((await identifyNode(old)).standby) return "no primary";
      return (await withoutUpgrade(next, (client) => isSameDatabase(client, old)))
        ? "the same"
        : "another primary";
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

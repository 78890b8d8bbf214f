import { isDeepStrictEqual } from "node:util";
import { addressOf } from "@reshard/contract";
import type { Control, NewNode, Node } from "@reshard/control";
import { cannotConnect, identifyNode, isSameDatabase, readOwnership, withoutUpgrade } from "@reshard/node";
import { type NodeAddress, sqlState } from "@reshard/postgres";
import { ReshardError, refuseOutsideRegion } from "@reshard/shardmap";
import { fenceAll, fenceOutdated, restoreHomes } from "../failover/fence.ts";
import { changedMeanwhile, checkServer, optimistically, type Server, sameServers } from "./add.ts";
import { readUse, type Use } from "./use.ts";

type Changes = { [Field in Exclude<keyof NewNode, "name" | "identity">]?: NewNode[Field] };

/** Changes a node's settings. A new URL may point it at another server, as after a failover or a restore. */
export function changeNode(control: Control, name: string, changes: Changes, force: boolean): Promise<Node> {
  const { url, region } = changes;
  const keepUrl = async () =>
    control.nodes.save({
      ...(await withChanges(control, name, changes)),
      ...(await control.nodes.address(name)),
    });
  const change = () =>
    url
      ? optimistically(() => changeUrl(control, { name, url }, changes, force))
      : control.exclusively(keepUrl);
  if (region === undefined) return change();
  return control.locks.hold({ on: `the region of ${name}`, purpose: "a change of region" }, change);
}

/** The node as it is now, with the changes. Refuses a region in which a shard on it is not allowed. */
async function withChanges(
  control: Pick<Control, "nodes" | "moves" | "keyspaces">,
  name: string,
  changes: Changes,
): Promise<Node> {
  const node = await control.nodes.get(name);
  const changed = { ...node, ...changes } as Node;
  if (changed.region === node.region) return changed;
  const { shards, moves } = await readUse(control, name);
  // Both ends of an unfinished move have its rows.
  const held = [
    ...shards,
    ...moves.flatMap(({ keyspace, shards }) => shards.map(({ id }) => ({ keyspace, id }))),
  ];
  for (const keyspace of await control.keyspaces.list()) {
    const ids = held.filter((shard) => shard.keyspace === keyspace.name).map(({ id }) => id);
    refuseOutsideRegion(keyspace, ids, changed);
  }
  return changed;
}

async function changeUrl(control: Control, next: NodeAddress, changes: Changes, force: boolean) {
  const [{ nodes }, { name }] = [control, next];
  const [before, node] = [await nodes.list(), await withChanges(control, name, changes)];
  const use = await readUse(control, name);
  const server = await prepareUrl(control, node, next, use, force);
  return control.exclusively(async () => {
    const [after, latest] = [await nodes.list(), await withChanges(control, name, changes)];
    const isAsChecked =
      [node, server ?? node].every(({ identity }) => sameServers(before, after, identity)) &&
      isDeepStrictEqual(use, await readUse(control, name));
    if (!isAsChecked) throw changedMeanwhile(name);
    if (!server) return nodes.save(latest);
    const saved = await nodes.save({ ...latest, ...server, promotedAt: new Date(), settled: false });
    await control.moves.interruptOn(name, `${name} has a new URL, on timeline ${server.timeline}`);
    return saved;
  });
}

/**
 * Checks a node's new URL, and fences what must be fenced before it is saved. Returns the server that the node
 * becomes, or nothing if only a password or a name has changed. `force` accepts a database that is behind, as a
 * restored backup is.
 */
async function prepareUrl(
  control: Control,
  node: Node,
  next: NodeAddress,
  use: Use,
  force: boolean,
): Promise<Server | undefined> {
  const { name } = node;
  const former = await control.nodes.address(name);
  const found = await checkServer(control.nodes, next);
  const sameIdentity = found.identity === node.identity;
  if (!force) await refuseOtherDatabase(next, use, sameIdentity);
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
    );
  }
  if (there === "the same" && sameIdentity && found.timeline === node.timeline && !force) return undefined;

  if (there === "another primary") await fenceAll(former);
  await fenceOutdated(control, next);
  await restoreHomes(control, next);
  return found;
}

/** A node's new URL must lead to the data that the node has now. */
async function refuseOtherDatabase(node: NodeAddress, use: Use, sameIdentity: boolean): Promise<void> {
  const refusal = (why: string) =>
    new ReshardError("different-database", `The new URL does not lead to node ${node.name}: ${why}`);
  if (use.moves[0] && !sameIdentity)
    throw refusal(`it is not the database that move ${use.moves[0].id} works on`);
  const rows = new Map(
    (await withoutUpgrade(node, readOwnership)).map((row) => [`${row.keyspace}/${row.shard}`, row]),
  );
  const moving = new Set(use.moves.flatMap((move) => move.shards.map(({ id }) => `${move.keyspace}/${id}`)));
  for (const { keyspace, id, epoch } of use.shards) {
    const row = rows.get(`${keyspace}/${id}`);
    if (row?.owned && row.epoch === epoch) continue;
    // A node is ahead of the map between a commit point and its publication, and a standby may lack the commit that enabled writes.
    if (row && moving.has(`${keyspace}/${id}`)) continue;
    throw refusal(`it has no ownership row for shard ${id} of ${keyspace} at epoch ${epoch}`);
  }
}

/** A server that is starting, stopping or in recovery. */
const NOT_SERVING = "57P03";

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
    return endpointOf(former) === endpointOf(next) ? "the same" : "closed to reshard";
  }
}

function endpointOf({ url }: NodeAddress): string {
  const { host, pathname, searchParams } = new URL(addressOf(url));
  return JSON.stringify([host, pathname, searchParams.get("host")]);
}

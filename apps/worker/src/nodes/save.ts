import { isDeepStrictEqual } from "node:util";
import { MAX_NODES } from "@reshard/contract";
import type { Control, Node } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { refuseRegionChange } from "../move/proposal/regions.ts";
import { admit } from "./admit.ts";
import { prepareRepoint } from "./repoint.ts";
import { readUse } from "./use.ts";

// These requests ask the nodes with no lock held, so a failover waits for nothing slow. They save under the
// fleet's lock if what they judged by is still so, and otherwise judge again.

type NewNode = Omit<Parameters<Control["nodes"]["save"]>[0], "identity">;
type Changes = { [Field in Exclude<keyof NewNode, "name">]?: NewNode[Field] };

const MAX_TRIES = 10;

async function untilSaved(name: string, attempt: () => Promise<Node | undefined>): Promise<Node> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const saved = await attempt();
    if (saved) return saved;
  }
  const message = `Node ${name}, its shards or its moves changed each of the ${MAX_TRIES} times that its URL was checked`;
  throw new ReshardError("interrupted", message, "Pause its moves, and send the request again.");
}

/** Where the nodes are that have this identity: a node itself, and those that `admit` tells it apart from. */
const serversOf = (fleet: Node[], identity: string) =>
  fleet.flatMap((node) => (node.identity === identity ? [[node.name, node.url, node.timeline]] : []));

export function addNode(control: Control, node: NewNode): Promise<Node> {
  const { nodes } = control;
  const readFleet = async () => refuseNewcomer(node.name, await nodes.list());
  return untilSaved(node.name, async () => {
    const before = await readFleet();
    const found = await admit(control, node);
    return control.exclusively(async () =>
      isDeepStrictEqual(serversOf(before, found.identity), serversOf(await readFleet(), found.identity))
        ? nodes.save({ ...node, ...found })
        : undefined,
    );
  });
}

function refuseNewcomer(name: string, fleet: Node[]): Node[] {
  if (fleet.some((node) => node.name === name)) {
    throw new ReshardError(
      "node-exists",
      `There is already a node named ${name}`,
      "Choose another name, or change that node with `reshard node set`.",
    );
  }
  if (fleet.length < MAX_NODES) return fleet;
  throw new ReshardError(
    "too-many-nodes",
    `A fleet has at most ${MAX_NODES} nodes`,
    "Remove a node that holds no shards.",
  );
}

export function changeNode(control: Control, name: string, changes: Changes, force: boolean): Promise<Node> {
  const { url, region } = changes;
  const change = () =>
    url
      ? untilSaved(name, () => repoint(control, name, { ...changes, url }, force))
      : control.exclusively(async () =>
          control.nodes.save({
            ...(await changed(control, name, changes)),
            ...(await control.nodeAddress(name)),
          }),
        );
  if (region === undefined) return change();
  return control.locks.hold({ on: `the region of ${name}`, purpose: "a change of region" }, change);
}

/** The node as it is now, with the changes. */
async function changed(control: Control, name: string, changes: Changes): Promise<Node> {
  const node = await control.nodes.get(name);
  const { region = node.region } = changes;
  if (region !== node.region) await refuseRegionChange(control, { name, region });
  return { ...node, ...changes } as Node;
}

async function repoint(control: Control, name: string, changes: Changes & { url: string }, force: boolean) {
  const { nodes } = control;
  const [before, node] = [await nodes.list(), await changed(control, name, changes)];
  const use = await readUse(control, name);
  const server = await prepareRepoint(control, node, { name, url: changes.url }, use, force);
  return control.exclusively(async () => {
    const [fleet, latest] = [await nodes.list(), await changed(control, name, changes)];
    const isAsJudged =
      [node.identity, server?.identity ?? node.identity].every((identity) =>
        isDeepStrictEqual(serversOf(before, identity), serversOf(fleet, identity)),
      ) && isDeepStrictEqual(use, await readUse(control, name));
    if (!isAsJudged) return undefined;
    if (!server) return nodes.save(latest);
    const saved = await nodes.save({ ...latest, ...server, promotedAt: new Date(), settled: false });
    await control.moves.interruptOn(name, `${name} has a new URL, on timeline ${server.timeline}`);
    return saved;
  });
}

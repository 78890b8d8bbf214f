import { type DryRun, type MoveRequest, optionsOf } from "@reshard/contract";
import type { Control, MoveRow, NewMove, Node } from "@reshard/control";
import { checkJoinable, checkMove, layoutOf } from "@reshard/layouts";
import { blame, onNode, readUsedBytes } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import {
  type Finding,
  finding,
  ReshardError,
  refuse,
  refuseOutsideRegion,
  type ShardMap,
  shardNumbered,
  traitsOf,
} from "@reshard/shardmap";
import { size } from "@reshard/units";

/** Checks a move and records it. A worker then takes it up. */
export async function startMove(control: Control, id: string, request: MoveRequest): Promise<MoveRow> {
  const { move, findings } = await propose(control, request);
  // A rival request that won may already have made what `check` found.
  if (findings.length > 0) await control.moves.refuseMoving(request.keyspace, request.shards);
  refuse(findings);
  return whileSteady(control, move.keyspace, () =>
    control.exclusively(() => recordMove(control, { id, ...move })),
  );
}

export async function rehearseMove(control: Control, request: MoveRequest): Promise<DryRun> {
  const { move, findings, warnings, estimate } = await propose(control, request);
  return { ...move, shards: move.shards.map((shard) => shard.id), findings, warnings, estimate };
}

/** Keeps changes of the keyspace out, as those go by the moves that they find when they begin. */
export function whileSteady<T>(
  control: Pick<Control, "locks">,
  keyspace: string,
  use: () => Promise<T>,
): Promise<T> {
  return control.locks.hold({ on: `keyspace ${keyspace}`, purpose: "the start of a move" }, use);
}

/** Call it inside `whileSteady`, and within that inside `Control.exclusively`. */
export async function recordMove(control: Control, move: NewMove): Promise<MoveRow> {
  // The node may have been removed, or given another region, during the check.
  refuseOutsideRegion(
    await control.keyspaces.get(move.keyspace),
    move.shards.map(({ id }) => id),
    await control.nodes.get(move.to),
  );
  const created = await control.moves.create(move);
  await control.feeds.align(move.keyspace);
  return created;
}

/** The move that a request asks for, with what `check` says of it. Changes nothing. */
export async function propose(control: Pick<Control, "keyspaces" | "moves" | "nodes">, request: MoveRequest) {
  const { keyspace, to } = request;
  const map = await control.keyspaces.map(keyspace);
  const target = await control.nodes.address(to);
  const placed = request.shards
    .toSorted((a, b) => a - b)
    .map((id) => shardNumbered(keyspace, map.shards, id));
  await control.moves.refuseMoving(keyspace, request.shards);

  const there = placed.find((shard) => shard.node === to);
  if (there)
    throw new ReshardError(
      "already-owner",
      `Node ${to} already owns shard ${there.id} of ${keyspace}`,
      "Leave that shard out, or choose another node.",
    );
  const node = await control.nodes.get(to);
  refuseOutsideRegion({ name: keyspace, routing: map.routing }, request.shards, node);
  const owners = [...new Set(placed.map((shard) => shard.node))];
  const [from] = owners;
  if (!from || owners.length > 1) {
    throw new ReshardError("several-sources", `The shards are on different nodes: ${owners.join(", ")}`);
  }

  const shards = placed.map(({ id, epoch }) => ({ id, epoch }));
  const move: Omit<NewMove, "id"> = { keyspace, from, to, shards, options: optionsOf(request) };
  const source = await control.nodes.address(from);
  const check = await checkMove({
    ...request,
    source,
    target,
    layout: map.layout,
    routing: map.routing,
    shards,
  }).catch(blame(`${from} or ${to}`));
  const noRoom = await checkRoom(
    node,
    target,
    Number(check.estimate.bytes) + Number(request.minFreeSpace ?? 0),
  );
  const homeFindings = check.findings.length > 0 ? [] : await checkHomeRecords(map, [source, target]);
  // The nodes are ahead of the map during a change of home, which is no fault.
  if (homeFindings.length > 0) await control.keyspaces.refuseChanging(keyspace);
  return { move, ...check, findings: [...check.findings, ...homeFindings, ...noRoom] };
}

async function checkRoom({ name, capacity }: Node, address: NodeAddress, needed: number): Promise<Finding[]> {
  if (capacity === null) return [];
  const free = Number(capacity) - (await onNode(address, readUsedBytes));
  if (free >= needed) return [];
  const message = `Node ${name} has ${size(Math.max(0, free))} of its capacity free, and the shards and minFreeSpace need about ${size(needed)}.`;
  return [
    finding(
      "no-room",
      name,
      message,
      "Free some space, correct the node's capacity, or choose another node.",
    ),
  ];
}

/** Refuses publications on a move's target that its tables could not join at the cutover. */
export async function refuseUnjoinable(
  nodes: Control["nodes"],
  target: string,
  names: string[],
): Promise<void> {
  if (names.length === 0) return;
  refuse(await onNode(await nodes.address(target), (client) => checkJoinable(client, target, names)));
}

/** The nodes that disagree with the map on whether they are the home of reference tables. */
async function checkHomeRecords(map: ShardMap, nodes: NodeAddress[]): Promise<Finding[]> {
  const { references } = layoutOf(map.keyspace, map);
  if (!references || traitsOf(map.layout).referenceTables.length === 0) return [];
  const checks = nodes.map((node) => onNode(node, (client) => references.checkHome(client, node.name)));
  return (await Promise.all(checks)).flat();
}

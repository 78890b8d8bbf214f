// Works out from the nodes alone how far a move has come, for a control database that has lost track. No I/O.
import type { LedgerEntry } from "@reshard/contract";
import type { MoveRecord, RevivedMove } from "@reshard/control";
import { moveNames, type NodeOwnership, type Owners, WITHHELD } from "@reshard/node";
import { type FleetState, hasCopy, type MoveOnNode, type MoveState, objectsOn } from "./state.ts";

/** How many times the move's shards have changed hands since it was made: 1 after its cutover, 2 after a rollback. */
export function handoversSince(owners: Owners, { keyspace, shards }: MoveRecord): number {
  const counts = shards.map(({ id, epoch }) => (owners.shard(keyspace, id).latest?.epoch ?? epoch) - epoch);
  return counts.reduce((most, count) => Math.max(most, count), 0);
}

/** A cutover or rollback that has committed on the source while the target takes no writes yet, with the epochs before it. */
export function findUnfinishedHandover(owners: Owners, move: MoveState) {
  const { keyspace = "" } = move;
  const given = move.shards.flatMap((shard) => owners.shard(keyspace, shard).latest ?? []);
  if (!given[0] || given.length < move.shards.length || given.some(({ owned }) => owned)) return;
  const target = objectsOn(move, given[0].owner);
  const source = move.onNodes.find((objects) => objects !== target && hasCopy(objects));
  if (!source || !target || !hasCopy(target)) return;
  const shards = given.map(({ shard, epoch }) => ({ id: shard, epoch: epoch - 1 }));
  const isOneBehind = shards.every(({ id, epoch }) =>
    owners.shard(keyspace, id).rows.some((row) => row.node === target.node.name && row.epoch === epoch),
  );
  // The reverse stream's publication is made before the cutover, so a target that lacks it has lost commits.
  if (!isOneBehind || (!source.opened && target.publications.length === 0)) return;
  return { source: source.node, target: target.node, keyspace, shards };
}

type InferredRecord = Omit<RevivedMove, "id" | "attempt" | "options">;

/** The record from which a worker can go on with a move or clean up after it, or else why there is none. */
export function inferRecord(state: FleetState, move: MoveState, keyspace: string): InferredRecord | string {
  const map = state.maps.find((each) => each.keyspace === keyspace);
  if (!map) return `Register keyspace ${keyspace} first.`;
  // An owner that is behind the map has lost commits, which the copy may still have.
  const owned = move.shards
    .flatMap((shard) => state.owners.shard(keyspace, shard).owner ?? [])
    .filter(({ shard, epoch }) => epoch >= (map.shards[shard]?.epoch ?? 0));
  const [owner] = owned;
  if (!owner || owned.length < move.shards.length || owned.some(({ node }) => node !== owner.node))
    return "No one node confirms that it owns the move's shards, so this may be their only copy. Repair the other findings first.";
  const [other, third] = move.onNodes.filter(({ node }) => node.name !== owner.node);
  if (third || (other?.fences.some(({ alone }) => alone) && !hasCopy(other)))
    return "A node has data of these shards that cannot be shown to be the move's copy. Save what you need and drop it by hand.";
  if (!other && state.unreachable.size > 0)
    return "Its other node may be one that does not answer. Bring that back first.";

  const { record } = move;
  // With nothing on a second node, any will do as the other end: the worker visits only what the ledger lists.
  const peer = [other?.node.name, record?.from, record?.to, ...state.nodes.keys()].find(
    (name) => name && name !== owner.node && state.nodes.has(name),
  );
  if (!peer) return "Register the move's other node first.";
  const handovers = inferHandovers(state.owners, move, owner, peer);
  const [from, to] = handovers === 1 ? [peer, owner.node] : [owner.node, peer];
  return {
    keyspace,
    from,
    to,
    shards: owned.map(({ shard, epoch }) => ({ id: shard, epoch: epoch - handovers })),
    switchedAt: handovers >= 1 ? (record?.switchedAt ?? new Date()) : null,
    rolledBackAt: handovers >= 2 ? (record?.rolledBackAt ?? new Date()) : null,
    ...inferGoal(move, handovers, from, to),
  };
}

/** How many commit points the move has passed: none, its cutover's, or its rollback's too. */
function inferHandovers(owners: Owners, move: MoveState, owner: NodeOwnership, peer: string): number {
  const { record } = move;
  if (record) {
    const count = handoversSince(owners, record);
    if (count <= 2 && owner.node === (count === 1 ? record.to : record.from)) return count;
  }
  const [onOwner, onPeer] = [objectsOn(move, owner.node), objectsOn(move, peer)];
  if (onPeer?.opened) return 2;
  if (onOwner?.opened) return 1;
  // Cleanup deletes the owner's records first. Taking a cleanup for a cancel could give sequence values out twice.
  const isCleaningUp = !hasCopy(onOwner) && owner.epoch > 1 && !onPeer?.records.includes("members");
  return isCleaningUp ? 1 : 0;
}

function inferGoal(
  move: MoveState,
  handovers: number,
  from: string,
  to: string,
): Pick<RevivedMove, "goal" | "state" | "phase"> {
  const [source, target] = [objectsOn(move, from), objectsOn(move, to)];
  const intact = hasCopy(source) && hasCopy(target);
  const wanted = move.record?.finishedAt ? undefined : move.record?.goal;
  const cleanup = { state: "running", phase: "cleanup" } as const;
  // The operator may have paused the move since the backup, so a cutover that is still to come waits for `resume`.
  const paused = { state: "paused", phase: "prepare" } as const;
  if (handovers === 2) return { ...cleanup, goal: "rollback" };
  if (handovers === 0)
    return intact && wanted === "move" ? { ...paused, goal: "move" } : { ...cleanup, goal: "cancel" };
  if (!intact || !target?.opened || wanted === "cleanup") return { ...cleanup, goal: "cleanup" };
  return wanted === "rollback" || source?.copies.some(({ shown }) => shown)
    ? { ...paused, goal: "rollback" }
    : { goal: "move", state: "switched", phase: "retain" };
}

const entry = (node: string, kind: LedgerEntry["kind"], name: string): LedgerEntry => ({
  node,
  kind,
  name,
  detail: null,
});

/** The ledger entries that a worker must have written before it made what is on the node. */
export function provenEntries(
  id: string,
  { node, slots, publications, fences, records }: MoveOnNode,
): LedgerEntry[] {
  const { prefix } = moveNames(id);
  const hasCopyRecords = records.some((table) => table !== "attempts" && table !== "blocks");
  return [
    ...slots.map((name) => entry(node.name, "slot", name)),
    ...publications.map((name) => entry(node.name, "publication", name)),
    ...(fences.length > 0 ? [entry(node.name, "fence", prefix)] : []),
    ...(records.includes("blocks") ? [entry(node.name, "sequence", prefix)] : []),
    ...(hasCopyRecords ? [entry(node.name, "copy", prefix)] : []),
  ];
}

/** Those, and every entry that the move may have had whose undoing finds out by itself whether there is anything to do. */
export function inferLedger(
  owners: Owners,
  { id, onNodes }: MoveState,
  keyspace: string,
  target: string,
): LedgerEntry[] {
  const { prefix } = moveNames(id);
  return onNodes.flatMap((objects) => {
    const node = objects.node.name;
    const hasSchemas = owners.rows.some(
      (row) => row.node === node && row.keyspace === keyspace && row.schema !== null,
    );
    const ofLayout = hasSchemas
      ? [
          entry(node, "access", WITHHELD),
          entry(node, "aside", prefix),
          entry(node, "fence", prefix),
          ...(node === target ? [entry(node, "ownership", keyspace)] : []),
        ]
      : [entry(node, "identity", prefix)];
    return [
      entry(node, "attempt", id),
      entry(node, "origin", prefix),
      ...provenEntries(id, objects),
      ...ofLayout,
    ];
  });
}

// What the doctor's checks look at: one reading of the nodes, and the control database's records around it.
import type { LedgerEntry } from "@reshard/contract";
import type { Control, MoveRecord } from "@reshard/control";
import {
  type Client,
  type MoveObjects,
  Owners,
  readCluster,
  readMemberships,
  readMoveObjects,
  readOwnership,
  tagOf,
  toFinding,
} from "@reshard/node";
import { findSchemas, type NodeAddress } from "@reshard/postgres";
import type { Finding, ShardMap } from "@reshard/shardmap";

const ANSWER_WITHIN_MS = 10_000;

type NodeState = Awaited<ReturnType<typeof readNodes>>["nodes"][number];

export interface FleetState {
  /** The nodes that answered, by name. */
  nodes: Map<string, NodeState>;
  /** Why each of the others did not, by name. */
  unreachable: Map<string, Finding>;
  owners: Owners;
  maps: ShardMap[];
  /** The keyspaces whose routing or home is being changed. */
  changing: Set<string>;
  /** Every move that is unfinished or has anything on a node, except the `busyMoves`. */
  moves: MoveState[];
  /** The moves that are committing, or that went on while the nodes were read. Nothing can be said of them. */
  busyMoves: MoveRecord[];
}

/** What one move has on one node. */
export type MoveOnNode = MoveObjects & { node: NodeAddress };

/** One move, as the control database and the nodes have it. Either may have nothing. */
export interface MoveState {
  id: string;
  record: MoveRecord | undefined;
  ledger: Omit<LedgerEntry, "detail">[];
  onNodes: MoveOnNode[];
  /** The keyspace and shards that its copies and fences name. */
  keyspace: string | undefined;
  shards: number[];
  /** Later than any that a worker can have. */
  nextAttempt: number;
}

export const objectsOn = (move: MoveState, name: string): MoveOnNode | undefined =>
  move.onNodes.find(({ node }) => node.name === name);

export const hasCopy = (objects: MoveObjects | undefined): boolean => Boolean(objects?.copies.length);

/** The schemas that hold data, of those that are no shard of this node's: a move's, and those of shards that left. */
async function readFilledSchemas(client: Client): Promise<Set<string>> {
  const unowned = (await readOwnership(client)).flatMap((row) => (row.owned ? [] : (row.schema ?? [])));
  const ofMoves = (await readMoveObjects(client)).flatMap(({ schemas }) => schemas);
  const schemas = await findSchemas(client, [...unowned, ...ofMoves]);
  return new Set(
    schemas.flatMap(({ name, holdsObjects, tombstone }) => (holdsObjects && !tombstone ? name : [])),
  );
}

function readNodes(addresses: NodeAddress[]) {
  return readCluster(
    addresses,
    {
      ownership: readOwnership,
      memberships: readMemberships,
      moves: readMoveObjects,
      filledSchemas: readFilledSchemas,
    },
    { snapshot: true, timeoutMs: ANSWER_WITHIN_MS },
  );
}

const byTag = (moves: MoveRecord[]) => new Map(moves.map((move) => [tagOf(move.id), move]));
const progressOf = (move?: MoveRecord) =>
  String(move && [move.goal, move.phase, move.inDoubt, move.switchedAt, move.rolledBackAt]);

/** The nodes cannot be read at one instant, so the moves and their ledgers are read both before and after them. */
export async function readState(control: Control): Promise<FleetState> {
  const { recovery } = control;
  const [before, ledgerBefore] = [byTag(await recovery.unfinished()), await recovery.ledgers()];
  const { nodes, failures } = await readNodes(await control.nodes.addresses());
  const ledger = [...ledgerBefore, ...(await recovery.ledgers())];
  const found = Map.groupBy(
    nodes.flatMap(({ node, moves }) => moves.map((objects) => ({ ...objects, node }))),
    ({ tag }) => tag,
  );
  const [named, after] = [
    byTag(await recovery.tagged([...found.keys()])),
    byTag(await recovery.unfinished()),
  ];
  const records = new Map([...before, ...named, ...after]);
  const isBusy = (tag: string) =>
    after.get(tag)?.inDoubt || progressOf(before.get(tag)) !== progressOf(after.get(tag));
  const keyspaces = await control.keyspaces.list();
  return {
    nodes: new Map(nodes.map((state) => [state.node.name, state])),
    unreachable: new Map(failures.map((failure) => [failure.node.name, toFinding(failure)])),
    owners: new Owners(nodes),
    maps: await Promise.all(keyspaces.map(({ name }) => control.keyspaces.map(name))),
    changing: new Set(keyspaces.flatMap(({ name, changing, heir }) => (changing || heir ? name : []))),
    moves: [...new Set([...records.keys(), ...found.keys()])]
      .filter((tag) => !isBusy(tag))
      .map((tag) => toMoveState(tag, records.get(tag), found.get(tag) ?? [], ledger)),
    busyMoves: [...records].flatMap(([tag, record]) => (isBusy(tag) ? record : [])),
  };
}

function toMoveState(
  tag: string,
  record: MoveRecord | undefined,
  onNodes: MoveOnNode[],
  ledgers: (MoveState["ledger"][number] & { move: string })[],
): MoveState {
  // Only the end of an id goes into the names of objects, so if no record has the whole id, any start will do.
  const id = record?.id ?? onNodes.find(({ id }) => id)?.id ?? `00000000-0000-4000-8000-${tag}`;
  const held = onNodes.flatMap(({ copies, fences }) => [...copies, ...fences]);
  return {
    id,
    record,
    ledger: ledgers.filter(({ move }) => move === id),
    onNodes,
    keyspace: held[0]?.keyspace,
    shards: [...new Set(held.map(({ shard }) => shard))].sort((a, b) => a - b),
    nextAttempt: Math.max(record?.attempt ?? 0, ...onNodes.map(({ attempt }) => attempt ?? 0)) + 1,
  };
}

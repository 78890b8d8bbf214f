import type { Move, PlannedMove } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { moveNames, onNode, readSlotRoom, type SlotRoom } from "@reshard/node";
import { messageOf } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import pMap from "p-map";

/** The source needs a slot for the stream and one for a snapshot, and the target one for the reverse stream. */
const NEEDS = { from: 2, to: 1 };
/** `check` wants this many free on both. */
const LEAST_FREE = 2;

type Ends = Pick<Move, "from" | "to">;
/** The free replication slots by node. Nodes of one server share one entry. A node that did not answer has the reason. */
export type Rooms = Map<string, SlotRoom | string>;

export async function readRooms(control: Pick<Control, "nodes">, nodes: Iterable<string>): Promise<Rooms> {
  const servers = new Map<string, SlotRoom>();
  const read = async (node: string): Promise<[string, SlotRoom | string]> => {
    const room = await onNode(await control.nodes.address(node), readSlotRoom).catch(messageOf);
    if (typeof room === "string") return [node, room];
    if (!servers.has(room.server)) servers.set(room.server, room);
    return [node, servers.get(room.server) ?? room];
  };
  return new Map(await pMap(new Set(nodes), read, { concurrency: 16 }));
}

function needsOf(rooms: Rooms, routes: Ends[]): Map<SlotRoom, { node: string; slots: number }> {
  const needs = new Map<SlotRoom, { node: string; slots: number }>();
  for (const route of routes) {
    for (const end of ["from", "to"] as const) {
      const room = rooms.get(route[end]);
      if (typeof room === "object")
        needs.set(room, { node: route[end], slots: (needs.get(room)?.slots ?? 0) + NEEDS[end] });
    }
  }
  return needs;
}

/** Subtracts the slots that a move under way has yet to create. */
export function setAside(rooms: Rooms, move: Ends & { id: string }): void {
  const { prefix } = moveNames(move.id);
  for (const [room, { slots }] of needsOf(rooms, [move]))
    room.free -= Math.max(0, slots - room.slots.filter((slot) => slot.startsWith(prefix)).length);
}

/** Subtracts the slots that streams between these nodes need, or else subtracts none and says what is lacking. */
export function take(rooms: Rooms, routes: Ends[]): { node: string; lack: string } | undefined {
  for (const node of routes.flatMap(({ from, to }) => [from, to])) {
    const room = rooms.get(node);
    if (typeof room === "string") return { node, lack: `node ${node} to answer (${room})` };
  }
  const needs = needsOf(rooms, routes);
  for (const [room, { node, slots }] of needs) {
    const wanted = Math.max(slots, LEAST_FREE);
    if (room.free < wanted)
      return {
        node,
        lack: `${wanted} free replication slots and WAL senders on ${node}, which has ${Math.max(room.free, 0)}`,
      };
  }
  for (const [room, { slots }] of needs) room.free -= slots;
  return undefined;
}

/** A switched move keeps a slot on its target until cleanup, so a plan can use up the slots that it needs itself. */
export async function foreseeShortage(control: Control, moves: PlannedMove[]): Promise<Finding[]> {
  const rooms = await readRooms(
    control,
    moves.flatMap(({ from, to }) => [from, to]),
  );
  for (const move of moves) {
    if (typeof rooms.get(move.from) === "string" || typeof rooms.get(move.to) === "string") continue;
    const short = take(rooms, [move]);
    if (short) {
      const message = `The server of ${short.node} has too few replication slots to keep every move's old copy current.`;
      return [finding("slots-run-out", short.node, message)];
    }
    (rooms.get(move.from) as SlotRoom).free += NEEDS.from;
  }
  return [];
}

import type { Control, MoveRow, NewMove } from "@reshard/control";
import { refuseOutsideRegion } from "@reshard/shardmap";

/** Starts a move that has been checked. */
export function createMove(control: Control, move: NewMove): Promise<MoveRow> {
  return whileSteady(control, move.keyspace, () => control.exclusively(() => recordMove(control, move)));
}

/** Keeps changes of the keyspace out, as those go by the moves that they find when they begin. */
export function whileSteady<T>(control: Control, keyspace: string, use: () => Promise<T>): Promise<T> {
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

import type { Control, MoveRow, NewMove } from "@reshard/control";
import { refuseOutsideRegion } from "./regions.ts";

/** Starts a move that has been checked. Call it inside `Control.exclusively`. */
export async function createMove(control: Control, move: NewMove): Promise<MoveRow> {
  // The node may have been removed, or given another region, during the check.
  refuseOutsideRegion(
    await control.keyspaces.get(move.keyspace),
    move.shards.map(({ id }) => id),
    await control.nodes.get(move.to),
  );
  const created = await control.moves.create(move);
  await control.feeds.align();
  return created;
}

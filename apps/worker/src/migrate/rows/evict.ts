import type { Control } from "@reshard/control";
import { onNode, raiseAttempt, readOwnership } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { evictCopy, findCopies } from "../node/copies.ts";

/**
 * Deletes, in the migration's transaction, the rows that moves keep on this node for another. The owner's
 * rows get the migration there, and the move copies them again.
 */
export async function evictCopies(control: Control, client: Queryable, node: string, name: string) {
  for (const copy of await findCopies(client, name)) {
    // From here to the commit, the attempt's row is locked: no worker writes to this node, or opens it.
    let move = await control.moves.get(copy.move);
    for (let shut = -1; shut < move.attempt; move = await control.moves.get(move.id)) {
      shut = move.attempt;
      await raiseAttempt(client, { id: move.id, attempt: shut + 1 });
    }
    const other = await control.nodeAddress(move.from === node ? move.to : move.from);
    const ownership = await onNode(other, async (there) => {
      // This settles a commit point that may be in flight, as the hold could have lapsed.
      const raise = "update reshard.attempts set attempt = greatest(attempt, $2) where move = $1";
      await there.query(raise, [move.id, move.attempt + 1]);
      return readOwnership(there);
    });
    const owned = new Set(
      ownership.filter((row) => row.keyspace === name && row.owned).map(({ shard }) => shard),
    );
    if (!copy.shards.every((shard) => owned.has(shard))) {
      const message = `neither ${node} nor ${other.name} owns the shards of move ${move.id}.`;
      throw new ReshardError("ownership-mismatch", message, "Let the cutover finish, or run reshard doctor.");
    }
    await evictCopy(client, node, name, copy.move);
  }
}

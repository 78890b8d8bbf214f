import { findOlderSnapshots } from "@reshard/postgres";
import type { Leg } from "../../runtime/leg.ts";
import { waitOut } from "../../runtime/locks.ts";

/** A transaction whose snapshot is older than the shards' rows in `table` cannot see them, so the fence would misjudge it. */
export function outlastOlderSnapshots(
  { attempt, giver, move, shards }: Leg,
  table: "ownership" | "copies",
): Promise<void> {
  const ids = shards.map((shard) => shard.id);
  return waitOut(attempt, giver, "arm the fence", (client) =>
    findOlderSnapshots(client, table, move.keyspace, ids),
  );
}

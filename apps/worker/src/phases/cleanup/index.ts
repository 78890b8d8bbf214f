import type { FinishedState, LedgerEntry } from "@reshard/control";
import { notOwned, readOwnership } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Attempt } from "../../runtime/attempt.ts";
import { outwaitStandbys } from "../../runtime/standbys.ts";
import { UNDO } from "./undo.ts";

/** Undoes the ledger, and with it drops the copy on the node that does not own the shards. */
export async function cleanup(attempt: Attempt): Promise<FinishedState> {
  const { lease, owner, source, target, move } = attempt;
  const other = owner === source ? target : source;
  const undo = async (entries: LedgerEntry[]) => {
    // The owner comes first, so that it is relieved even if the other node is down.
    for (const node of [owner, other]) {
      for (const [kind, remove] of Object.entries(UNDO)) {
        for (const entry of entries.filter((entry) => entry.node === node.name && entry.kind === kind)) {
          await remove(attempt, node, entry);
          await lease.ledger.remove(entry);
        }
      }
    }
  };
  if (move.phase !== "check") {
    await lease.enter("cleanup");
    const things = (await lease.ledger.list()).filter((entry) => entry.kind !== "attempt");
    if (things.length > 0) await confirmOwner(attempt);
    // Until they have the cutover, the old copy is what a failover of the owner would fall back on.
    if (things.length > 0 && move.switchedAt) await outwaitStandbys(attempt, owner, "drop the old copy");
    await undo(things);
    // Touching a node adds its attempt row to the ledger, so those are listed last.
    await undo(await lease.ledger.list());
  }
  await attempt.progress.report();
  if (move.rolledBackAt) return "rolled-back";
  return move.switchedAt ? "done" : "cancelled";
}

/** Whatever the control database says, a copy is dropped only while the other node says that it owns the shards. */
async function confirmOwner({ owner, move }: Attempt): Promise<void> {
  const known = await owner.use(readOwnership);
  const owned = new Set(
    known.filter((row) => row.owned && row.keyspace === move.keyspace).map((row) => row.shard),
  );
  refuse(move.shards.filter(({ id }) => !owned.has(id)).map((shard) => notOwned(owner.name, shard)));
}

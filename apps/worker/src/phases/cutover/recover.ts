import { askGiver, type Direction, openShardsSql } from "@reshard/postgres";
import { restoreCreate } from "../../layout/schemas/creation.ts";
import type { Attempt } from "../../runtime/attempt.ts";

/**
 * Finds out whether an earlier attempt passed a commit point without publishing it, and if so rolls
 * forward. Only the giver knows, and it is asked after the attempt has been raised there.
 */
export async function recover(attempt: Attempt): Promise<void> {
  const { lease, move, source, target } = attempt;
  if (move.phase === "check") return;
  if (!move.rolledBackAt) {
    const direction: Direction = move.switchedAt ? "backward" : "forward";
    const [giver, taker] = move.switchedAt ? [target, source] : [source, target];
    const sequences = await giver.use((client) => askGiver(client, move, direction));
    if (sequences !== null) {
      await taker.rows(openShardsSql(move, direction, taker.name, sequences));
      await lease.publishSwitch(direction, null);
    }
  }
  for (const entry of await lease.ledger.list()) {
    if (entry.kind !== "access") continue;
    const node = entry.node === source.name ? source : target;
    // On a node that has given the shards up, it can wait until that node is needed.
    if (node === attempt.owner || attempt.move.goal !== "cleanup") await restoreCreate(attempt, node, entry);
  }
  if (attempt.move.inDoubt) await lease.endCutover();
}

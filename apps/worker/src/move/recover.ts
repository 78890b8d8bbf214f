import { targetOwns } from "@reshard/contract";
import type { MoveLease } from "@reshard/control";
import { type Direction, hasSwitched, restoreWithheld, type Withheld } from "@reshard/node";
import { type NodeSessions, recover, shardsInDoubt } from "@reshard/switchover";

/**
 * Ends any cutover or rollback that an earlier attempt left in doubt, and says whether it had committed.
 * `from` and `to` are the move's nodes, with sessions on which the lease's attempt has been raised.
 */
export async function recoverCutover(
  lease: MoveLease,
  from: NodeSessions,
  to: NodeSessions,
): Promise<boolean> {
  const { move } = lease;
  // A move that is still being checked has put nothing on its nodes, and a read here would.
  if (move.phase === "check" && !move.inDoubt) return false;
  const owner = () => (targetOwns(lease.move) ? to : from);
  const finish = (direction: Direction) => {
    const [source, target] = direction === "forward" ? [from, to] : [to, from];
    return recover(shardsInDoubt(move, source, target, direction), {
      publish(lsns) {
        lease.noteHandover(direction, lsns);
        return lease.publishSwitch(direction, null);
      },
    });
  };

  // The last switch was published, but its target may since have failed over to a standby that never received it.
  const last = move.rolledBackAt ? "backward" : move.switchedAt && "forward";
  if (last && !(await owner().use((client) => hasSwitched(client, move, last)))) await finish(last);
  const hasCommitted = !move.rolledBackAt && (await finish(move.switchedAt ? "backward" : "forward"));

  // A try revokes CREATE on the moving schemas, which has to be granted again before the doubt is cleared.
  for (const entry of await lease.ledger.list()) {
    if (entry.kind !== "access") continue;
    const node = entry.node === from.name ? from : to;
    // A move that is ending must not be stopped here by a node that has given the shards up, and may be down.
    if (node !== owner() && ["cleanup", "cancel"].includes(lease.move.goal)) continue;
    await node.use((client) => restoreWithheld(client, move, entry.detail as Withheld | null));
    await lease.ledger.remove(entry);
  }
  // A control database that was restored from a backup may lack the ledger's entry.
  if (move.kind === "shards") await owner().use((client) => restoreWithheld(client, move, null));
  if (lease.move.inDoubt) await lease.endCutover();
  return hasCommitted;
}

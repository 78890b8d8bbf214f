import { type Direction, finishHandover, hasPassed, restoreWithheld } from "@reshard/node";
import type { Attempt } from "../../runtime/attempt.ts";

/** Finds out whether an earlier attempt passed a commit point without finishing the handover, and if so rolls forward. */
export async function recover(attempt: Attempt): Promise<void> {
  const { lease, move, from, to } = attempt;
  if (move.phase === "check") return;
  const rollForward = async (direction: Direction) => {
    const [source, target] = direction === "forward" ? [from, to] : [to, from];
    const settled = await finishHandover(move, source, target, direction);
    if (!settled) return;
    lease.noteHandover(direction, settled.positions);
    await lease.publishSwitch(direction, null);
  };
  // The owner may be a promoted standby that never got its opening.
  const last = move.rolledBackAt ? "backward" : move.switchedAt && "forward";
  if (last && !(await attempt.owner.use((client) => hasPassed(client, move, last)))) await rollForward(last);
  if (!move.rolledBackAt) await rollForward(move.switchedAt ? "backward" : "forward");
  for (const entry of await lease.ledger.list()) {
    if (entry.kind !== "access") continue;
    const node = entry.node === from.name ? from : to;
    // On a node that has given the shards up, it can wait until that node is needed.
    if (node === attempt.owner || !["cleanup", "cancel"].includes(attempt.move.goal))
      await attempt.layout.undo.access?.(attempt, node, entry);
  }
  // A control database that was restored from a backup may lack the ledger's entry.
  if (move.kind === "shards") await attempt.owner.use((client) => restoreWithheld(client, move, null));
  if (attempt.move.inDoubt) await lease.endCutover();
}

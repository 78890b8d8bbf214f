import { needsApproval } from "@reshard/contract";
import { formatLsn } from "@reshard/postgres";
import { type Applier, Condition, type PreparedTables, verify as verifyStream } from "@reshard/replication";
import type { MoveStream } from "../stream.ts";

/** Proves that the two copies are equal, and shows the proof on the move. */
export async function verify(stream: MoveStream, tables: PreparedTables, applier: Applier): Promise<void> {
  const { lsn, ...proved } = await verifyStream(stream, tables, applier);
  const mismatches = stream.move.verification?.mismatches ?? [];
  const at = new Date().toISOString();
  await stream.lease.recordVerification(
    { ok: true, ...proved, lsn: formatLsn(lsn), at, repaired: mismatches.length > 0, mismatches },
    false,
  );
}

/** Waits in `ready` if the cutover is manual or the copy needed repair, and says whether it did. */
export async function awaitApproval({ kind, lease, progress, signal }: MoveStream): Promise<boolean> {
  const { repaired } = lease.move;
  const mustWait = kind === "forward" && needsApproval(lease.move);
  if (mustWait) {
    progress.waitFor(
      "operator",
      `the operator to ask for cutover${repaired ? ", as the copy needed repair" : ""}`,
    );
    await progress.report();
    await lease.setState("ready");
    const changed = new Condition(signal);
    const unsubscribe = lease.onChange(() => changed.notify());
    await changed.until(() => !needsApproval(lease.move)).finally(unsubscribe);
    progress.waitFor("operator", null);
  }
  if (lease.move.state === "ready") await lease.setState("running");
  return mustWait;
}

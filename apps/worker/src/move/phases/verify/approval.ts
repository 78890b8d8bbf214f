import { needsApproval } from "@reshard/contract";
import type { Stream } from "../../runtime/stream.ts";
import { Bell } from "../../runtime/time.ts";

/** Waits in `ready` if the cutover is manual or the copy needed repair, and says whether it did. */
export async function awaitApproval({ kind, lease, progress, signal }: Stream): Promise<boolean> {
  const { repaired } = lease.move;
  const mustWait = kind === "forward" && needsApproval(lease.move);
  if (mustWait) {
    progress.waitFor(
      "operator",
      `the operator to ask for cutover${repaired ? ", as the copy needed repair" : ""}`,
    );
    await progress.report();
    await lease.setState("ready");
    const bell = new Bell(signal);
    const unsubscribe = lease.onChange(() => bell.ring());
    await bell.until(() => !needsApproval(lease.move)).finally(unsubscribe);
    progress.waitFor("operator", null);
  }
  if (lease.move.state === "ready") await lease.setState("running");
  return mustWait;
}

import { onRelations } from "@reshard/postgres";
import { Restart } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import { contend } from "../../runtime/locks.ts";
import type { Shape } from "../../shape.ts";
import type { Applier } from "../catch-up/applier.ts";
import { Handover } from "./handover.ts";
import { isHeld, outlastHolds } from "./holds.ts";
import { SidecarPauses } from "./sidecars.ts";

/** How long the first try may keep writers queued while it waits for the gate. */
const FIRST_PATIENCE_MS = 30;
const DRAINED_MS = 10;

/** Does all that needs no pause, then tries the handover, briefly and often, until it commits. */
export async function cutover(leg: Leg, shape: Shape, applier: Applier): Promise<void> {
  const { attempt, giver, lease, direction } = leg;
  await leg.enter("cutover");
  await outlastHolds(leg);
  const retirement = await shape.readyCutover();
  using handover = await Handover.open(leg, shape, applier, retirement);
  const sidecars = new SidecarPauses(leg);
  applier.eager = true;

  const tables = shape.allTables.map((table) => table.oid);
  // Writers, and DDL that is under way.
  const holders = [
    `(locktype = 'advisory' and classid = reshard.gate_class()::oid and objid = ${leg.names.gate} and objsubid = 2)`,
    `(${onRelations(tables)} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))`,
    retirement.obstacles,
    retirement.creators,
  ].join(" or ");
  const contention = {
    purpose: "pause writes",
    holders,
    tables,
    patienceMs: FIRST_PATIENCE_MS,
    lookFirst: true,
  };
  await contend(attempt, giver, contention, async (patienceMs) => {
    if ((await outlastHolds(leg)) || (await sidecars.outlastTrouble())) return false;
    await retirement.confirm();
    if (!(await drain(leg, applier))) return false;
    await handover.rehearse();
    return attempt.shielded(async () => {
      // A try changes the giver only while the move is in doubt, as such a move is taken up even if paused or failed.
      if (!(await lease.beginCutover(direction))) throw new Restart("the operator has changed the plan");
      if (await isHeld(leg)) return lease.endCutover().then(() => false);
      const afterTry = await retirement.beforeTry();
      const pauseMs = await handover.try(patienceMs, await sidecars.around());
      if (pauseMs !== null) await lease.publishSwitch(direction, pauseMs);
      await sidecars.resume();
      await afterTry();
      if (pauseMs === null) await lease.endCutover();
      return pauseMs !== null;
    });
  });
}

/** Follows the stream until a marker's round trip stops shrinking, and says whether it is well under the budget. */
async function drain({ move, progress }: Leg, applier: Applier): Promise<boolean> {
  let [last, took] = [Number.POSITIVE_INFINITY, await applier.drain()];
  while (took > DRAINED_MS && took < last * 0.8) [last, took] = [took, await applier.drain()];
  const drained = took < move.options.maxPauseMs / 3;
  progress.waitFor(
    "stream",
    drained ? null : `the stream, which is ${Math.round(took)} ms behind: too much for maxPauseMs`,
  );
  return drained;
}

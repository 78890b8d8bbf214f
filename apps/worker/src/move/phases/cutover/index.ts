import { onRelations } from "@reshard/postgres";
import { type Applier, contend, type PreparedTables, Restart, sleep } from "@reshard/replication";
import type { Survey } from "../../layout/layout.ts";
import type { MoveStream } from "../../runtime/stream.ts";
import { Handover } from "./handover.ts";
import { isHeld, outlastHolds } from "./holds.ts";
import { SidecarPauses } from "./sidecars.ts";
import { MaterializedViews } from "./views.ts";

/** How long the first try may keep writers queued while it waits for the gate. */
const FIRST_PATIENCE_MS = 30;
const DRAINED_MS = 10;
const REHEARSE_EVERY_MS = 1000;

/** Does all that needs no pause, then tries the handover, briefly and often, until it commits. */
export async function cutover(
  stream: MoveStream,
  shape: PreparedTables & Survey,
  applier: Applier,
): Promise<void> {
  const { attempt, source, lease, direction } = stream;
  await stream.enter("cutover");
  await outlastHolds(stream);
  const retirement = await shape.readyCutover();
  const views = new MaterializedViews(stream, applier, retirement.viewSchemas);
  await views.refresh();
  using handover = await Handover.open(stream, { shape, applier, retirement, views });
  const sidecars = new SidecarPauses(stream);
  applier.eager = true;

  const tables = shape.allTables.map((table) => table.oid);
  // Writers, and DDL that is under way.
  const holders = [
    `(locktype = 'advisory' and classid = reshard.gate_class()::oid and objid = ${stream.names.gate} and objsubid = 2)`,
    `(${onRelations(tables)} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))`,
    retirement.obstacles,
    retirement.creators,
  ].join(" or ");
  const contention = {
    purpose: "pause writes",
    holders,
    tables,
    lockTimeoutMs: FIRST_PATIENCE_MS,
    pollFirst: true,
  };
  await contend(source, contention, async (patienceMs) => {
    if ((await outlastHolds(stream)) || (await sidecars.outlastTrouble())) return false;
    await Promise.all([retirement.confirm(), views.refresh()]);
    if (!(await drain(stream, applier)) || (await outlastSlowRehearsal(stream, handover))) return false;
    return attempt.shielded(async () => {
      // A try changes the source only while the move is in doubt, as such a move is taken up even if paused or failed.
      if (!(await lease.beginCutover(direction))) throw new Restart("the operator has changed the plan");
      if (await isHeld(stream)) return lease.endCutover().then(() => false);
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
async function drain({ move, progress }: MoveStream, applier: Applier): Promise<boolean> {
  let [last, took] = [Number.POSITIVE_INFINITY, await applier.drain()];
  while (took > DRAINED_MS && took < last * 0.8) [last, took] = [took, await applier.drain()];
  const drained = took < move.options.maxPauseMs / 3;
  progress.waitFor(
    "stream",
    drained ? null : `the stream, which is ${Math.round(took)} ms behind: too much for maxPauseMs`,
  );
  return drained;
}

/** Waits until a rehearsal keeps to the pause budget, and says whether it had to. The first is slow for cold caches. */
async function outlastSlowRehearsal(stream: MoveStream, handover: Handover): Promise<boolean> {
  for (let rehearsals = 1; ; rehearsals++) {
    const neededMs = await handover.rehearse();
    if (neededMs <= stream.move.options.maxPauseMs) {
      stream.progress.waitFor("budget", null);
      return rehearsals > 2;
    }
    if (rehearsals === 1) continue;
    const advice = `a rehearsal of the cutover needs a maxPauseMs of at least ${Math.ceil(neededMs)}`;
    stream.progress.waitFor("budget", `a higher pause budget: ${advice}. Raise it with \`reshard move set\``);
    await sleep(REHEARSE_EVERY_MS, stream.signal);
  }
}

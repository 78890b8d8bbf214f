import { NAMESPACES, RELATIONS } from "@reshard/postgres";
import { restoreCreate, withholdCreate } from "../../layout/creation.ts";
import { buildTombstones } from "../../layout/tombstone.ts";
import { Restart } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import { contend, onRelations } from "../../runtime/locks.ts";
import type { Shape } from "../../shape.ts";
import type { Applier } from "../catch-up/applier.ts";
import { confirmMovable } from "../prepare/index.ts";
import { Handover } from "./handover.ts";
import { refreshViews } from "./views.ts";
import { prepareWayBack, recordGivenBack } from "./way-back.ts";

/** How long the first try may keep writers queued while it waits for the gate. */
const FIRST_PATIENCE_MS = 30;
const DRAINED_MS = 10;

/** Does all that needs no pause, then tries the handover, briefly and often, until it commits. */
export async function cutover(leg: Leg, shape: Shape, applier: Applier): Promise<void> {
  const { attempt, giver, lease, direction } = leg;
  await leg.enter("cutover");
  const readyTaker = async () => {
    await refreshViews(leg);
    await (leg.kind === "forward" ? prepareWayBack(leg) : recordGivenBack(leg));
  };
  const [obstacles] = await Promise.all([findObstacles(leg, shape), buildTombstones(leg), readyTaker()]);
  using handover = await Handover.open(leg, shape, applier, obstacles.creators);
  applier.eager = true;

  const tables = shape.allTables.map((table) => table.oid);
  const holders = Object.values(obstacles).join(" or ");
  const contention = {
    purpose: "pause writes",
    holders,
    tables,
    patienceMs: FIRST_PATIENCE_MS,
    lookFirst: true,
  };
  await contend(attempt, giver, contention, async (patienceMs) => {
    await confirmMovable(leg, shape.allTables);
    if (!(await drain(leg, applier))) return false;
    await handover.rehearse();
    return attempt.shielded(async () => {
      // The owner lacks CREATE only while the move is in doubt, as such a move is taken up even if paused or failed.
      if (!(await lease.beginCutover(direction))) throw new Restart("the operator has changed the plan");
      const withheld = await withholdCreate(leg);
      const pauseMs = await handover.try(patienceMs);
      if (pauseMs !== null) {
        // What watches the giver would take the commit point for DDL.
        leg.end();
        await lease.publishSwitch(direction, pauseMs);
      }
      await restoreCreate(attempt, giver, withheld);
      if (pauseMs === null) await lease.endCutover();
      return pauseMs !== null;
    });
  });
}

/** Conditions on pg_locks for the transactions that a pause would have to wait for. */
async function findObstacles({ giver, schemas, names }: Leg, shape: Shape) {
  const [found] = await giver.rows<{ namespaces: number[]; sequences: number[] }>(
    `select ${NAMESPACES} as namespaces, array(select oid from (${RELATIONS}) c where relkind = 'S') as sequences`,
    [schemas],
  );
  const tables = onRelations(shape.allTables.map((table) => table.oid));
  return {
    writers: `(locktype = 'advisory' and classid = reshard.gate_class()::oid and objid = ${names.gate} and objsubid = 2)`,
    drawers: `(${onRelations(found?.sequences ?? [])} and mode <> 'AccessShareLock')`,
    alterers: `(${tables} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))`,
    // Creating a relation locks its schema until the transaction ends.
    creators: `(locktype = 'object' and classid = 'pg_namespace'::regclass and objid = any('{${found?.namespaces}}'))`,
  };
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

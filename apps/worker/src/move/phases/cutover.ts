import type { MovingTables } from "@reshard/layouts";
import { type Applier, type PreparedTables, Restart } from "@reshard/replication";
import { Shards, type SidecarChannel, switchOver, waitOutHolds } from "@reshard/switchover";
import type { MoveStream } from "../stream.ts";

/** Runs the switchover of the move's shards, with the control database as its record. */
export async function cutover(
  stream: MoveStream,
  tables: PreparedTables & MovingTables,
  applier: Applier,
): Promise<void> {
  const { attempt, lease, direction } = stream;
  const findHold = () => attempt.control.holds.on(stream.move.keyspace);
  await stream.enter("cutover");
  await waitOutHolds(findHold, attempt);
  using shards = await Shards.open(stream, {
    tables,
    applier,
    retirement: await tables.readyCutover(),
    sharesTables: attempt.sharesTables,
    findHold,
    sidecars: sidecarsOf(stream),
  });
  await switchOver(shards, {
    // A try that throws ends the attempt, and a move in doubt is taken up for recovery even if paused or failed.
    guardTry: (tryOnce) => attempt.shielded(tryOnce),
    async markInDoubt() {
      if (!(await lease.beginCutover(direction))) throw new Restart("the operator has changed the plan");
    },
    clearDoubt: () => lease.endCutover(),
    publish(pauseMs) {
      lease.noteHandover(direction, shards.lsns);
      return lease.publishSwitch(direction, pauseMs);
    },
  });
}

function sidecarsOf({ attempt, move }: MoveStream): SidecarChannel {
  const { sidecars } = attempt.control;
  return {
    list: () => sidecars.awaited(move.keyspace),
    beginPause: (id, expiresInMs) => sidecars.pauses.begin(move, id, expiresInMs),
    keepThroughCommit: (id) => sidecars.pauses.keepThroughCommit(id),
    endPause: (id) => sidecars.pauses.end(move, id),
  };
}

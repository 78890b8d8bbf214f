import type { MovingTables } from "@reshard/layouts";
import { type Applier, type PreparedTables, Restart } from "@reshard/replication";
import { prepareShards, switchOver } from "@reshard/switchover";
import type { MoveStream } from "../stream.ts";

/** Runs the switchover of the move's shards, with the control database as its record. */
export async function cutover(
  stream: MoveStream,
  tables: PreparedTables & MovingTables,
  applier: Applier,
): Promise<void> {
  const { attempt, lease, move, direction } = stream;
  const { holds, sidecars } = attempt.control;
  await stream.enter("cutover");
  using shards = await prepareShards(stream, {
    tables,
    applier,
    sharesTables: attempt.sharesTables,
    holds: {
      find: () => holds.on(move.keyspace),
      awaitEnd: ({ id }, signal) => holds.awaitEnd(id, move.keyspace, signal),
    },
    sidecars: {
      list: () => sidecars.awaited(move.keyspace),
      beginPause: (id, expiresInMs) => sidecars.pauses.begin(move, id, expiresInMs),
      keepThroughCommit: (id) => sidecars.pauses.keepThroughCommit(id),
      endPause: (id) => sidecars.pauses.end(move, id),
    },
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

import type { LedgerEntry } from "@reshard/contract";
import { moveRequest, optionsOf } from "@reshard/contract";
import type { Control, MoveRecord } from "@reshard/control";
import { blame, moveNames, onNode, shutOut, sweep, WITHHELD } from "@reshard/node";
import { publish } from "../keyspaces/changing.ts";
import { type Case, ledgerOf } from "./case.ts";
import { handoversSince, inferCourse } from "./course.ts";
import { ownerOf, type Picture } from "./picture.ts";
import type { Fix } from "./problem.ts";

/** A worker from before the control database was restored may still be alive. */
function afterShuttingOut({ id, sightings, nextAttempt }: Case, what: string, run: Fix["run"]): Fix {
  return {
    what,
    async run() {
      for (const { site } of sightings) await onNode(site.node, (client) => shutOut(client, id, nextAttempt));
      await run();
    },
  };
}

/** What is to be seen on each node, and the entries whose undoing looks for itself what there is to do. */
function fullLedger({ id, sightings }: Case, keyspace: string, target: string): LedgerEntry[] {
  const { prefix } = moveNames(id);
  return sightings.flatMap((sighting) => {
    const node = sighting.site.node.name;
    const entry = (kind: LedgerEntry["kind"], name: string) => ({ node, kind, name, detail: null });
    const inSchemas = sighting.site.ownership.some((row) => row.keyspace === keyspace && row.schema !== null);
    const more = inSchemas
      ? [
          entry("access", WITHHELD),
          entry("aside", prefix),
          entry("fence", prefix),
          ...(node === target ? [entry("ownership", keyspace)] : []),
        ]
      : [entry("identity", prefix)];
    return [entry("attempt", id), entry("origin", prefix), ...ledgerOf(id, sighting), ...more];
  });
}

/** The doctor drops no copy. A worker does, after the checks that every cleanup makes. */
export function revive(control: Control, picture: Picture, move: Case, keyspace: string): Fix | string {
  const course = inferCourse(picture, move, keyspace);
  if (typeof course === "string") return course;
  const { from, to, goal, state } = course;
  const outcome = {
    switched: "as switched, so that it can be rolled back or cleaned up",
    paused: `as paused${goal === "rollback" ? " in its rollback" : ""}, so that it can be resumed or given up`,
  }[state as string];
  const what = `Record move ${move.id} from ${from} to ${to} ${outcome ?? `for a worker to clean up. The shards stay on ${goal === "cleanup" ? to : from}`}.`;
  const options = move.record?.options ?? optionsOf(moveRequest.parse({ keyspace, to, shards: move.shards }));
  const record = { ...course, id: move.id, attempt: move.nextAttempt, options };
  return afterShuttingOut(move, what, () =>
    publish(control, () => control.recovery.revive(record, fullLedger(move, keyspace, to), what)),
  );
}

export function catchUpFeed(control: Control, move: Case, feed: MoveRecord): Fix {
  const what = `Bring the record and the ledger of feed ${feed.id} up to date.`;
  const record = { ...feed, attempt: move.nextAttempt, phase: "prepare" as const };
  const entries = fullLedger(move, feed.keyspace, feed.to);
  return afterShuttingOut(move, what, () =>
    publish(control, () => control.recovery.revive(record, entries, what)),
  );
}

/** No node has a copy of the move's any more. How it ended is told from where its shards are now. */
export function close(control: Control, picture: Picture, move: Case, record: MoveRecord): Fix {
  const handovers = handoversSince(picture, record);
  const isBack = record.shards.every(
    ({ id }) => ownerOf(picture, record.keyspace, id)?.owner === record.from,
  );
  const state = handovers === 0 ? "cancelled" : handovers === 2 && isBack ? "rolled-back" : "done";
  const what = `Record move ${move.id} as ${state}.`;
  return afterShuttingOut(move, what, () =>
    publish(control, () => control.recovery.close(move.id, state, what)),
  );
}

export function sweepAway(move: Case): Fix {
  return afterShuttingOut(
    move,
    `Remove what is left of move ${move.id}, none of which holds data.`,
    async () => {
      for (const { site, schemas } of move.sightings)
        await sweep(site.node, move.id, schemas).catch(blame(site.node.name));
    },
  );
}

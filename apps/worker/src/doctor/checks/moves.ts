// The checks of the control database's moves against what the nodes have of them. The doctor drops no copy itself:
// it gives the move a record, and a worker drops the copy after the checks that every cleanup makes.

import { type LedgerEntry, moveRequest, optionsOf } from "@reshard/contract";
import type { Control, MoveRecord } from "@reshard/control";
import { blame, type Owners, onNode, removeStreams, shutOutEarlierAttempts } from "@reshard/node";
import { recoverOnNodes } from "@reshard/switchover";
import { namedShards } from "@reshard/units";
import { findUnfinishedHandover, handoversSince, inferLedger, inferRecord, provenEntries } from "../infer.ts";
import { type Problem, problem, type Remedy, type Repair } from "../problem.ts";
import { type FleetState, hasCopy, type MoveState, objectsOn } from "../state.ts";

const HANDOVER_TIMEOUT_MS = 15_000;

/** Cutovers and rollbacks that have committed on the source, while the target takes no writes yet. */
export function checkHandovers({ moves, owners }: FleetState): Problem[] {
  return moves.flatMap((move) => {
    const handover = findUnfinishedHandover(owners, move);
    if (!handover) return [];
    const { source, target, keyspace, shards } = handover;
    const identity = { id: move.id, attempt: move.nextAttempt, keyspace, shards };
    const message = `Node ${source.name} has given up ${namedShards(move.shards)} of ${keyspace}, and ${target.name} is not open yet, so no node takes their writes.`;
    return problem(
      keyspace,
      { code: "handover-unfinished", object: move.id, message },
      {
        description: `Carry the sequences over and open the shards on ${target.name}.`,
        // Counted from the epochs just before it, a rollback is the same as a cutover.
        run: () =>
          recoverOnNodes(identity, source, target, "forward", AbortSignal.timeout(HANDOVER_TIMEOUT_MS)).catch(
            blame(`${source.name} or ${target.name}`),
          ),
      },
    );
  });
}

/** Moves that the control database takes for unfinished, and that have gone further on the nodes. */
export function checkMoveRecords(state: FleetState, control: Control): Problem[] {
  return state.moves.flatMap((move) => {
    const { record } = move;
    if (!record || record.finishedAt || findUnfinishedHandover(state.owners, move)) return [];
    const gap =
      state.nodes.has(record.from) && state.nodes.has(record.to) && findGap(state.owners, move, record);
    if (!gap) return [];
    const isFeed = record.kind === "reference";
    const message = `The record of ${isFeed ? "feed" : "move"} ${move.id} is behind the nodes: ${gap}.`;
    const remedy = isFeed
      ? updateFeed(state, control, move, record)
      : move.onNodes.some(hasCopy)
        ? rewriteRecord(state, control, move, record.keyspace)
        : endRecord(state, control, move, record);
    return problem(
      move.keyspace ?? record.keyspace,
      { code: "move-behind", object: move.id, message },
      remedy,
    );
  });
}

function findGap(owners: Owners, move: MoveState, record: MoveRecord): string | undefined {
  const recordedHandovers = record.rolledBackAt ? 2 : record.switchedAt ? 1 : 0;
  if (handoversSince(owners, record) > recordedHandovers) return "its shards have changed hands";
  const underWay = record.switchedAt ? !record.rolledBackAt : !["check", "prepare"].includes(record.phase);
  const needsCopies =
    underWay && record.kind === "shards" && (record.goal === "move" || record.goal === "rollback");
  if (needsCopies && ![record.from, record.to].every((node) => hasCopy(objectsOn(move, node))))
    return "it has been cleaned up";
  if (move.nextAttempt > record.attempt + 1) return "they have seen later attempts";
  const keyOf = ({ node, kind, name }: Omit<LedgerEntry, "detail">) => `${node} ${kind} ${name}`;
  const listed = new Set(move.ledger.map(keyOf));
  const proven = move.onNodes.flatMap((objects) => provenEntries(move.id, objects));
  return proven.every((entry) => listed.has(keyOf(entry))) ? undefined : "its ledger lacks entries";
}

/** What the nodes have of moves that the control database does not know, or has finished. */
export function checkOrphans(state: FleetState, control: Control): Problem[] {
  return state.moves.flatMap((move) => {
    const { id, record } = move;
    if ((record && !record.finishedAt) || findUnfinishedHandover(state.owners, move)) return [];
    const whose = `move ${id}, which the control database ${record ? "has finished" : "does not know"}`;
    const symptoms = move.onNodes.flatMap(({ node, slots, publications, schemas, fences, records, tag }) => {
      const tables = records.map((table) => `reshard.${table}`).join(", ");
      return [
        { code: "orphan-slot" as const, kind: "slot", names: slots },
        { code: "orphan-publication" as const, kind: "publication", names: publications },
        {
          code: "orphan-fence" as const,
          kind: "the triggers",
          names: fences.length > 0 ? [`reshard_${tag}`] : [],
        },
        { code: "orphan-schema" as const, kind: "schema", names: schemas },
        { code: "orphan-rows" as const, kind: "rows in", names: tables ? [tables] : [] },
      ].flatMap(({ code, kind, names }) =>
        names.map((name) => ({
          code,
          object: `${node.name}: ${name}`,
          message: `Node ${node.name} has ${kind} ${name} of ${whose}.`,
        })),
      );
    });
    if (symptoms.length === 0) return [];
    const remedy =
      move.keyspace === undefined
        ? removeOrphans(state, move)
        : rewriteRecord(state, control, move, move.keyspace);
    return problem(move.keyspace ?? record?.keyspace, symptoms, remedy);
  });
}

/** A repair that first shuts out the move's workers: one from before the control database was restored may be alive. */
function repairOf({ id, onNodes, nextAttempt }: MoveState, description: string, run: Repair["run"]): Repair {
  return {
    description,
    async run(held) {
      for (const { node } of onNodes)
        await onNode(node, (client) => shutOutEarlierAttempts(client, { id, attempt: nextAttempt }));
      await run(held);
    },
  };
}

function rewriteRecord(
  state: FleetState,
  control: Pick<Control, "recovery">,
  move: MoveState,
  keyspace: string,
): Remedy {
  const inferred = inferRecord(state, move, keyspace);
  if (typeof inferred === "string") return inferred;
  const { from, to, goal } = inferred;
  const outcome =
    inferred.state === "switched"
      ? "as switched, so that it can be rolled back or cleaned up"
      : inferred.state === "paused"
        ? `as paused${goal === "rollback" ? " in its rollback" : ""}, so that it can be resumed or given up`
        : `for a worker to clean up. The shards stay on ${goal === "cleanup" ? to : from}`;
  const description = `Record move ${move.id} from ${from} to ${to} ${outcome}.`;
  const options = move.record?.options ?? optionsOf(moveRequest.parse({ keyspace, to, shards: move.shards }));
  const record = { ...inferred, id: move.id, attempt: move.nextAttempt, options };
  return repairOf(move, description, ({ publish }) =>
    publish(() =>
      control.recovery.revive(record, inferLedger(state.owners, move, keyspace, to), description),
    ),
  );
}

function updateFeed({ owners }: FleetState, control: Control, move: MoveState, feed: MoveRecord): Repair {
  const description = `Bring the record and the ledger of feed ${feed.id} up to date.`;
  const record = { ...feed, attempt: move.nextAttempt, phase: "prepare" as const };
  const ledger = inferLedger(owners, move, feed.keyspace, feed.to);
  return repairOf(move, description, ({ publish }) =>
    publish(() => control.recovery.revive(record, ledger, description)),
  );
}

/** For a move that has no copy on any node any more. How it ended is told from where its shards are now. */
function endRecord({ owners }: FleetState, control: Control, move: MoveState, record: MoveRecord): Repair {
  const handovers = handoversSince(owners, record);
  const isBack = record.shards.every(
    ({ id }) => owners.shard(record.keyspace, id).owner?.owner === record.from,
  );
  const state = handovers === 0 ? "cancelled" : handovers === 2 && isBack ? "rolled-back" : "done";
  const description = `Record move ${move.id} as ${state}.`;
  return repairOf(move, description, ({ publish }) =>
    publish(() => control.recovery.close(move.id, state, description)),
  );
}

/** For a move that has neither a copy nor a fence on any node. */
function removeOrphans({ nodes, unreachable }: FleetState, move: MoveState): Remedy {
  if (!move.record && unreachable.size > 0) return "Bring back the nodes that do not answer first.";
  const holdsData = move.onNodes.some(
    ({ node, schemas, records }) =>
      records.includes("members") || schemas.some((name) => nodes.get(node.name)?.filledSchemas.has(name)),
  );
  if (holdsData)
    return "Nothing shows which shards its tables hold, or that another node has them. Save what you need and drop them by hand.";
  return repairOf(move, `Remove what is left of move ${move.id}, none of which holds data.`, async () => {
    for (const { node, schemas } of move.onNodes)
      await removeStreams(node, move.id, schemas).catch(blame(node.name));
  });
}

import type { FinishedState, Move } from "@reshard/contract";
import { Condition, catchUp, copy, copyInPlace, index, type PreparedTables } from "@reshard/replication";
import type { Attempt } from "./attempt.ts";
import { check } from "./phases/check.ts";
import { cleanup } from "./phases/cleanup.ts";
import { cutover } from "./phases/cutover.ts";
import { prepare } from "./phases/prepare.ts";
import { retain } from "./phases/retain.ts";
import { awaitApproval, verify } from "./phases/verify.ts";
import { recoverCutover } from "./recover.ts";
import { type MoveStream, runStream } from "./stream.ts";

/**
 * The whole move. Every attempt starts here: each phase finds on the nodes what is already done, and
 * does the rest. An error, DDL or a command from the operator ends the attempt, and another begins.
 */
export async function runMove(attempt: Attempt): Promise<FinishedState> {
  await recoverCutover(attempt.lease, attempt.from, attempt.to);
  attempt.obeyOperator();
  if (nextStage(attempt.move) === "references") await runStream(attempt, "forward", followReferences);
  if (nextStage(attempt.move) === "switch") await runStream(attempt, "forward", check, transfer);
  if (nextStage(attempt.move) === "retain")
    await runStream(attempt, "retained", (stream) => retain(stream, follow));
  if (nextStage(attempt.move) === "switch back") await runStream(attempt, "rollback", transfer);
  return cleanup(attempt);
}

/** Gives the shards to the other node. A rollback is the same, with the nodes' roles swapped. */
async function transfer(stream: MoveStream): Promise<void> {
  const { tables, applier } = await follow(stream);
  await verify(stream, tables, applier);
  stream.attempt.failureCounts.markCurrent();
  while (await awaitApproval(stream)) await verify(stream, tables, applier);
  await cutover(stream, tables, applier);
}

/** Makes the other node's copy current, and keeps it so for as long as the stream lasts. */
async function follow(stream: MoveStream, fill = copyShards) {
  const tables = await prepare(stream);
  await fill(stream, tables);
  await index(stream, tables);
  const applier = await catchUp(stream, tables);
  if (stream.move.error) await stream.lease.setError(null);
  return { tables, applier };
}

async function copyShards(stream: MoveStream, tables: PreparedTables): Promise<void> {
  const copied = await copy(stream, tables);
  // A reverse stream has no figures for the rows that were there already, so the forward copy's stay on show.
  if (stream.kind === "forward") stream.progress.tables ??= copied;
}

/** Keeps a node's reference tables current, until it no longer needs them. */
async function followReferences(stream: MoveStream): Promise<void> {
  await follow(stream, copyInPlace);
  stream.attempt.failureCounts.markCurrent();
  await new Condition(stream.signal).until(() => false);
}

function nextStage({ kind, goal, switchedAt, rolledBackAt }: Move) {
  if (goal === "move" && kind === "reference") return "references";
  if (goal === "move") return switchedAt ? "retain" : "switch";
  return goal === "rollback" && !rolledBackAt ? "switch back" : "cleanup";
}

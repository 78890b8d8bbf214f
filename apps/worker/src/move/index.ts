import type { FinishedState, Move } from "@reshard/contract";
import { Condition, catchUp, copy, copyInPlace, index, type PreparedTables } from "@reshard/replication";
import { check } from "./phases/check.ts";
import { cleanup } from "./phases/cleanup.ts";
import { cutover } from "./phases/cutover.ts";
import { prepare } from "./phases/prepare.ts";
import { retain } from "./phases/retain.ts";
import { awaitApproval, verify } from "./phases/verify.ts";
import { recoverCutover } from "./recover.ts";
import type { Attempt } from "./runtime/attempt.ts";
import type { MoveStream } from "./runtime/stream.ts";

/**
 * The whole move. Every attempt starts here: each phase finds on the nodes what is already done, and
 * does the rest. A fault, DDL or a word from the operator ends the attempt, and another begins.
 */
export async function runMove(attempt: Attempt): Promise<FinishedState> {
  await recoverCutover(attempt.lease, attempt.from, attempt.to);
  attempt.obeyOperator();
  if (heading(attempt.move) === "feed") await attempt.stream("forward", feed);
  if (heading(attempt.move) === "switch") await attempt.stream("forward", check, transfer);
  if (heading(attempt.move) === "retain")
    await attempt.stream("retained", (stream) => retain(stream, follow));
  if (heading(attempt.move) === "switch back") await attempt.stream("rollback", transfer);
  return cleanup(attempt);
}

/** Gives the shards to the other node. A rollback is the same, with the nodes' roles swapped. */
async function transfer(stream: MoveStream): Promise<void> {
  const { tables, applier } = await follow(stream);
  await verify(stream, tables, applier);
  stream.attempt.history.markCurrent();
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
async function feed(stream: MoveStream): Promise<void> {
  await follow(stream, copyInPlace);
  stream.attempt.history.markCurrent();
  await new Condition(stream.signal).until(() => false);
}

function heading({ kind, goal, switchedAt, rolledBackAt }: Move) {
  if (goal === "move" && kind === "reference") return "feed";
  if (goal === "move") return switchedAt ? "retain" : "switch";
  return goal === "rollback" && !rolledBackAt ? "switch back" : "cleanup";
}

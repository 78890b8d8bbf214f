import type { FinishedState, Move } from "@reshard/contract";
import { catchUp } from "./phases/catch-up/index.ts";
import { check } from "./phases/check/index.ts";
import { cleanup } from "./phases/cleanup/index.ts";
import { copy } from "./phases/copy/index.ts";
import { merge } from "./phases/copy/merge.ts";
import { cutover } from "./phases/cutover/index.ts";
import { recover } from "./phases/cutover/recover.ts";
import { index } from "./phases/index/index.ts";
import { prepare } from "./phases/prepare/index.ts";
import { retain } from "./phases/retain/index.ts";
import { awaitApproval } from "./phases/verify/approval.ts";
import { verify } from "./phases/verify/index.ts";
import type { Attempt } from "./runtime/attempt.ts";
import type { Stream } from "./runtime/stream.ts";
import { Bell } from "./runtime/time.ts";

/**
 * The whole move. Every attempt starts here: each phase finds on the nodes what is already done, and
 * does the rest. A fault, DDL or a word from the operator ends the attempt, and another begins.
 */
export async function runMove(attempt: Attempt): Promise<FinishedState> {
  await recover(attempt);
  attempt.obeyOperator();
  if (heading(attempt.move) === "feed") await attempt.stream("forward", feed);
  if (heading(attempt.move) === "switch") await attempt.stream("forward", check, transfer);
  if (heading(attempt.move) === "retain")
    await attempt.stream("retained", (stream) => retain(stream, follow));
  if (heading(attempt.move) === "switch back") await attempt.stream("rollback", transfer);
  return cleanup(attempt);
}

/** Gives the shards to the other node. A rollback is the same, with the nodes' roles swapped. */
async function transfer(stream: Stream): Promise<void> {
  const { shape, applier } = await follow(stream);
  await verify(stream, shape, applier);
  stream.attempt.history.markCurrent();
  while (await awaitApproval(stream)) await verify(stream, shape, applier);
  await cutover(stream, shape, applier);
}

/** Makes the other node's copy current, and keeps it so for as long as the stream lasts. */
async function follow(stream: Stream, fill = copy) {
  const shape = await prepare(stream);
  await fill(stream, shape);
  await index(stream, shape);
  return { shape, applier: await catchUp(stream, shape) };
}

/** Keeps a node's reference tables current, until it no longer needs them. */
async function feed(stream: Stream): Promise<void> {
  await follow(stream, merge);
  stream.attempt.history.markCurrent();
  await new Bell(stream.signal).until(() => false);
}

function heading({ kind, goal, switchedAt, rolledBackAt }: Move) {
  if (goal === "move" && kind === "reference") return "feed";
  if (goal === "move") return switchedAt ? "retain" : "switch";
  return goal === "rollback" && !rolledBackAt ? "switch back" : "cleanup";
}

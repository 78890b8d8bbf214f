import type { FinishedState, Move } from "@reshard/control";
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
import type { Leg } from "./runtime/leg.ts";
import { Bell } from "./runtime/time.ts";

/**
 * The whole move. Every attempt starts here: each phase finds on the nodes what is already done, and
 * does the rest. A fault, DDL or a word from the operator ends the attempt, and another begins.
 */
export async function runMove(attempt: Attempt): Promise<FinishedState> {
  await recover(attempt);
  attempt.obeyOperator();
  if (heading(attempt.move) === "feed") await attempt.leg("forward", feed);
  if (heading(attempt.move) === "switch") await attempt.leg("forward", check, transfer);
  if (heading(attempt.move) === "retain") await attempt.leg("retained", (leg) => retain(leg, follow));
  if (heading(attempt.move) === "switch back") await attempt.leg("rollback", transfer);
  return cleanup(attempt);
}

/** Gives the shards to the other node. A rollback is the same, with the nodes' roles swapped. */
async function transfer(leg: Leg): Promise<void> {
  const { shape, applier } = await follow(leg);
  await verify(leg, shape, applier);
  leg.attempt.history.markCurrent();
  while (await awaitApproval(leg)) await verify(leg, shape, applier);
  await cutover(leg, shape, applier);
}

/** Makes the other node's copy current, and keeps it so for as long as the leg lasts. */
async function follow(leg: Leg, fill = copy) {
  const shape = await prepare(leg);
  await fill(leg, shape);
  await index(leg, shape);
  return { shape, applier: await catchUp(leg, shape) };
}

/** Keeps a node's reference tables current, until it no longer needs them. */
async function feed(leg: Leg): Promise<void> {
  await follow(leg, merge);
  leg.attempt.history.markCurrent();
  await new Bell(leg.signal).until(() => false);
}

function heading({ kind, goal, switchedAt, rolledBackAt }: Move) {
  if (goal === "move" && kind === "reference") return "feed";
  if (goal === "move") return switchedAt ? "retain" : "switch";
  return goal === "rollback" && !rolledBackAt ? "switch back" : "cleanup";
}

import type { Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { hasCode, ReshardError } from "@reshard/shardmap";
import { connectAsAttempt } from "@reshard/switchover";
import { recoverCutover } from "./move/recover.ts";

const settleWithinMs = 15_000;

export async function alignReferenceStreams(control: Control, keyspace: string): Promise<void> {
  const lock = { on: `keyspace ${keyspace}`, purpose: "the upkeep of reference feeds", waitMs: 250 } as const;
  await control.locks
    .hold(lock, () => control.feeds.align(keyspace))
    .catch((error) => hasCode(error, "lock-timeout") || Promise.reject(error));
}

/** Past the commit point, nobody can write to the shards until the target is opened. */
export async function settle(control: Control, id: string, closing: AbortSignal): Promise<void> {
  const lease = await control.moves.take(id);
  if (!lease) return;
  try {
    const { move } = lease;
    if (!move.inDoubt) return;
    const signal = AbortSignal.any([closing, lease.lost, AbortSignal.timeout(settleWithinMs)]);
    const connect = async (node: string) => connectAsAttempt(await control.nodeAddress(node), move, signal);
    const switched = await recoverCutover(lease, await connect(move.from), await connect(move.to));
    await lease.event(
      "settled",
      `the orchestrator found that the cutover had ${switched ? "" : "not "}committed`,
    );
  } catch (error) {
    const hint = "Make both nodes reachable. reshard keeps trying.";
    await lease.retryLater(
      error instanceof ReshardError ? error : { code: "cutover-in-doubt", message: messageOf(error), hint },
    );
  } finally {
    await lease.release();
  }
}

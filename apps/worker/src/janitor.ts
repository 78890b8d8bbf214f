import type { Control, MoveLease } from "@reshard/control";
import { restoreWithheld, settleCutover, type Withheld } from "@reshard/node";
import { messageOf, type NodeAddress, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { isLocked } from "./background.ts";

const settleWithinMs = 15_000;

export async function alignReferenceStreams(control: Control, keyspace: string): Promise<void> {
  const lock = { on: `keyspace ${keyspace}`, purpose: "the upkeep of reference feeds", waitMs: 250 } as const;
  await control.locks
    .hold(lock, () => control.feeds.align(keyspace))
    .catch((error) => isLocked(error) || Promise.reject(error));
}

/** Past the commit point, nobody can write to the shards until the target is opened. */
export async function settle(control: Control, id: string, closing: AbortSignal): Promise<void> {
  const lease = await control.moves.take(id);
  if (!lease) return;
  try {
    const { move } = lease;
    if (!move.inDoubt) return;
    const direction = move.switchedAt ? "backward" : "forward";
    const [from, to] = await Promise.all([control.nodeAddress(move.from), control.nodeAddress(move.to)]);
    const [source, target] = direction === "forward" ? [from, to] : [to, from];
    const signal = AbortSignal.any([closing, lease.lost, AbortSignal.timeout(settleWithinMs)]);
    const switched = await settleCutover(move, source, target, direction, signal);
    lease.noteHandover(direction, switched?.positions ?? null);
    if (switched) await lease.publishSwitch(direction, null);
    else await callOff(lease, source, signal);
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

/** The source stays the owner, and must not go without CREATE until a worker comes. */
async function callOff(lease: MoveLease, source: NodeAddress, signal: AbortSignal): Promise<void> {
  for (const entry of await lease.ledger.list()) {
    if (entry.kind !== "access" || entry.node !== source.name) continue;
    await withClient(
      source,
      (client) => restoreWithheld(client, lease.move, entry.detail as Withheld | null),
      {
        signal,
      },
    );
    await lease.ledger.remove(entry);
  }
  await lease.endCutover();
}

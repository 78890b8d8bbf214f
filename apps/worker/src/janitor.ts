import type { Move } from "@reshard/contract";
import { type Closable, type Control, type Lease, repeat, Tasks } from "@reshard/control";
import { restoreWithheld, settleCutover, type Withheld } from "@reshard/node";
import { messageOf, type NodeAddress, withClient } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { isLocked, together } from "./background.ts";

const workersFirstMs = 400;
const settleWithinMs = 15_000;

/** Settles the cutovers that no worker has taken up, and starts and ends feeds. */
export function startJanitor(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const spawn = (name: string, move: Move, task: () => Promise<void>) =>
    tasks.spawn(`${name} ${move.id}`, task, (error) =>
      log.warn({ move: move.id, reason: messageOf(error) }, `${name} failed`),
    );

  let firstSeen = new Map<string, number>();
  const doubts = repeat("the search for unsettled cutovers", 100, log, async (signal) => {
    const seen = new Map<string, number>();
    for (const move of await control.moves.unattended({ onlyInDoubt: true })) {
      const key = `${move.id} ${move.attempt}`;
      const since = firstSeen.get(key) ?? performance.now();
      seen.set(key, since);
      if (performance.now() - since >= workersFirstMs)
        spawn("settling a cutover", move, () => settle(control, move.id, signal));
    }
    firstSeen = seen;
  });

  const feeds = repeat("the upkeep of reference feeds", 250, log, async () => {
    for (const keyspace of await control.feeds.outOfStep()) {
      const lock = {
        on: `keyspace ${keyspace}`,
        purpose: "the upkeep of reference feeds",
        waitMs: 0,
      } as const;
      await control.locks
        .hold(lock, () => control.feeds.align(keyspace))
        .catch((error) => isLocked(error) || Promise.reject(error));
    }
  });

  return together([doubts, feeds], tasks);
}

/** Past the commit point, nobody can write to the shards until the target is opened. */
async function settle(control: Control, id: string, closing: AbortSignal): Promise<void> {
  const lease = await control.takeMove(id);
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
async function callOff(lease: Lease, source: NodeAddress, signal: AbortSignal): Promise<void> {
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

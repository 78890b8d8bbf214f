import type { Control, Lease } from "@reshard/control";
import type { Logger } from "pino";
import { metrics } from "../metrics.ts";
import { runMove } from "../move.ts";
import { Attempt } from "./attempt.ts";
import { classify, History, Restart } from "./faults.ts";

const HISTORIES_KEPT = 1000;
const histories = new Map<string, History>();

function historyOf(id: string): History {
  const history = histories.get(id) ?? new History();
  histories.delete(id);
  histories.set(id, history);
  for (const oldest of histories.keys()) {
    if (histories.size <= HISTORIES_KEPT) break;
    histories.delete(oldest);
  }
  return history;
}

/** Makes one attempt at a move, if it can be had, and records how the attempt ended. */
export async function work(control: Control, id: string, stop: AbortSignal, log: Logger): Promise<void> {
  const lease = stop.aborted ? null : await control.takeMove(id);
  if (!lease) return;
  const history = historyOf(id);
  let attempt: Attempt | undefined;
  metrics.attempts.inc();
  try {
    const [keyspace, source, target, { progress }] = await Promise.all([
      control.keyspaces.get(lease.move.keyspace),
      control.nodeAddress(lease.move.from),
      control.nodeAddress(lease.move.to),
      control.moves.get(id),
    ]);
    const addressOf = (node: string) => control.nodeAddress(node);
    attempt = new Attempt(
      lease,
      {
        keyspace,
        addressOf,
        nodeOf: (node) => control.nodes.get(node),
        consent: control,
        source,
        target,
        progress,
      },
      history,
      stop,
    );
    await lease.finish(await runMove(attempt));
    histories.delete(id);
  } catch (thrown) {
    const reason = attempt?.end(thrown) ?? thrown;
    const resting = stop.aborted || lease.move.pauseRequested || !(reason instanceof Restart);
    const swept = resting && attempt?.endSessions();
    await conclude(lease, reason, history, log).catch((error) =>
      log.warn({ reason: classify(error).error.message }, "the end of the attempt could not be recorded"),
    );
    await swept;
  } finally {
    metrics.attempts.dec();
    attempt?.end(new Restart("the attempt is over"));
    await lease.release();
  }
}

async function conclude(lease: Lease, reason: unknown, history: History, log: Logger): Promise<void> {
  const { attempt, phase, goal, switchedAt } = lease.move;
  if (reason instanceof Restart) {
    log.info({ attempt, phase, reason: reason.message }, "attempt ended");
    return lease.suspend();
  }
  const { kind, error } = classify(reason);
  const stack = error.code === "internal" ? (reason as Error).stack : undefined;
  log.warn({ attempt, phase, code: error.code, reason: error.message, stack }, "attempt failed");
  metrics.failures.inc({ phase });
  // Nobody waits on a stream of reference tables to resume it, so it never gives up.
  if (
    lease.move.kind === "reference" ||
    kind === "passing" ||
    (kind === "doubtful" && !history.strikesOut(error))
  ) {
    return lease.move.pauseRequested ? lease.suspend() : lease.retryLater(error);
  }
  // The new owner is well without its old copy, so that move is not failed. The next attempt reports it.
  if (goal === "move" && switchedAt && !history.retentionFault) {
    history.retentionFault = error;
    return;
  }
  histories.delete(lease.move.id);
  return lease.fail(error);
}

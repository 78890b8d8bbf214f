import { setTimeout as sleep } from "node:timers/promises";
import type { MoveError } from "@reshard/contract";
import type { Control, MoveLease } from "@reshard/control";
import { Restart } from "@reshard/replication";
import type { Logger } from "pino";
import { metrics } from "../../metrics.ts";
import { runMove } from "../index.ts";
import { Attempt } from "./attempt.ts";
import { classify, isOutage, Parked, RequestedRestart } from "./faults.ts";
import { History } from "./history.ts";

/** How long an attempt that has been ended may take to return. */
const UNWIND_MS = 5000;

/** Makes one attempt at a move, if it can be had, and records how the attempt ended. */
export async function work(control: Control, id: string, stop: AbortSignal, log: Logger): Promise<void> {
  const lease = stop.aborted ? null : await control.moves.take(id);
  if (!lease) return;
  const history = new History(lease.move.failures);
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
    await lease.finish(await Promise.race([runMove(attempt), overdue(attempt)]));
  } catch (thrown) {
    const reason = attempt?.end(thrown) ?? thrown;
    const resting = stop.aborted || lease.move.pauseRequested || !(reason instanceof Restart);
    const swept = resting && attempt?.endSessions();
    history.creditProgress(attempt?.progress.bytesInCopy ?? 0);
    lease.storeFailuresFrom(history);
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

/** An ended attempt has no connections left. A step that failed to notice must not keep the lease, and so the move, for ever. */
async function overdue({ signal }: Attempt): Promise<never> {
  if (!signal.aborted)
    await new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
  await sleep(UNWIND_MS, undefined, { ref: false });
  throw signal.reason;
}

async function conclude(lease: MoveLease, reason: unknown, history: History, log: Logger): Promise<void> {
  const { attempt, phase, kind: moveKind, pauseRequested } = lease.move;
  if (reason instanceof Parked) return lease.park(reason);
  // Nobody waits on a stream of reference tables to resume it, so it never gives up.
  const mayStop = moveKind !== "reference";
  const retry = (error: MoveError) => (pauseRequested ? lease.suspend() : lease.retryLater(error));

  if (reason instanceof Restart) {
    log.info({ attempt, phase, reason: reason.message }, "attempt ended");
    const verdict = reason instanceof RequestedRestart ? "retry" : history.countAttempt();
    if (verdict === "retry") return lease.suspend();
    const error = noProgress(reason.message);
    return verdict === "stop" && mayStop ? stop(lease, error) : retry(error);
  }

  const { kind, error } = classify(reason);
  const entry = { attempt, phase, code: error.code, reason: error.message };
  if (error.code === "internal") log.error({ ...entry, stack: (reason as Error)?.stack }, "attempt failed");
  else log.warn(entry, "attempt failed");
  metrics.failures.inc({ phase });
  if (!mayStop || isOutage(reason) || awaitsLogin(lease, error)) return retry(error);
  if (kind === "lasting" || (kind === "doubtful" && history.strikesOut(error))) return stop(lease, error);
  return history.countAttempt() === "stop" ? stop(lease, noProgress(error.message)) : retry(error);
}

const isRetaining = ({ move }: MoveLease) => move.goal === "move" && move.switchedAt !== null;

/** Nobody watches a retained move, and a cancel has to end. So for them a refused login is an outage, which a new URL ends. */
function awaitsLogin(lease: MoveLease, { code }: MoveError): boolean {
  return code === "node-login-refused" && (isRetaining(lease) || lease.move.goal === "cancel");
}

/** The new owner is well without its old copy, so a move that only retains that is not failed. */
function stop(lease: MoveLease, error: MoveError): Promise<void> {
  return isRetaining(lease) && !lease.move.reverseStreamFault
    ? lease.stopReverseStream(error)
    : lease.fail(error);
}

function noProgress(cause: string): MoveError {
  return {
    code: "no-progress",
    message: `One attempt after another is cut short and gets no further. The last cause: ${cause}`,
    hint: "Stop what repeats that, such as DDL, TRUNCATE or a job that ends sessions. Resume the move if it has stopped.",
  };
}

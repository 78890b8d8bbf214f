import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { MoveError } from "@reshard/contract";
import type { Control, MoveLease } from "@reshard/control";
import { Restart } from "@reshard/replication";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { metrics } from "../metrics.ts";
import { Attempt } from "./attempt.ts";
import { classify, FailureCounts, Parked, RequestedRestart } from "./failures.ts";
import { runMove } from "./index.ts";

/** How long an attempt that has been ended may take to return. */
const UNWIND_MS = 5000;

/** Makes one attempt at a move, if it can be had, and records how the attempt ended. */
export async function work(control: Control, id: string, stop: AbortSignal, log: Logger): Promise<void> {
  const lease = stop.aborted ? null : await control.moves.take(id);
  if (!lease) return;
  const failureCounts = new FailureCounts(lease.move.failures);
  let attempt: Attempt | undefined;
  metrics.attempts.inc();
  try {
    const [keyspace, source, target, { progress }] = await Promise.all([
      control.keyspaces.get(lease.move.keyspace),
      control.nodes.address(lease.move.from),
      control.nodes.address(lease.move.to),
      control.moves.get(id),
    ]);
    attempt = new Attempt(control, { lease, keyspace, source, target, progress, failureCounts }, stop);
    await lease.finish(await Promise.race([runMove(attempt), overdue(attempt)]));
  } catch (thrown) {
    const reason = attempt?.end(thrown) ?? thrown;
    // The next attempt would end this one's sessions itself, but it may not come soon.
    const mayIdle = stop.aborted || lease.move.pauseRequested || !(reason instanceof Restart);
    const sessionsEnded = mayIdle && attempt?.endSessions();
    failureCounts.creditProgress(attempt?.progress.bytesInCopy ?? 0);
    lease.storeFailuresFrom(failureCounts);
    await conclude(lease, reason, failureCounts, log).catch((error) =>
      log.warn({ reason: classify(error).error.message }, "the end of the attempt could not be recorded"),
    );
    await sessionsEnded;
  } finally {
    metrics.attempts.dec();
    attempt?.end(new Restart("the attempt is over"));
    await lease.release();
  }
}

/** Rejects a while after the attempt has ended, so that a step which fails to notice cannot keep the lease for ever. */
async function overdue({ signal }: Attempt): Promise<never> {
  if (!signal.aborted) await once(signal, "abort");
  await sleep(UNWIND_MS, undefined, { ref: false });
  throw signal.reason;
}

/** Gives up the lease in the way that fits the reason for which the attempt ended. */
async function conclude(
  lease: MoveLease,
  reason: unknown,
  failureCounts: FailureCounts,
  log: Logger,
): Promise<void> {
  const { attempt, phase, kind, pauseRequested } = lease.move;
  if (reason instanceof Parked) return lease.park(reason);
  // Nobody waits on a stream of reference tables to resume it, so it never gives up.
  const mayStop = kind !== "reference";
  const retry = (error: MoveError) => (pauseRequested ? lease.suspend() : lease.retryLater(error));

  if (reason instanceof Restart) {
    log.info({ attempt, phase, reason: reason.message }, "attempt ended");
    const verdict = reason instanceof RequestedRestart ? "retry" : failureCounts.countAttempt();
    if (verdict === "retry") return lease.suspend();
    const error = noProgress(reason.message);
    return verdict === "stop" && mayStop ? stop(lease, error) : retry(error);
  }

  const { severity, error } = classify(reason);
  const entry = { attempt, phase, code: error.code, reason: error.message };
  if (error.code === "internal") log.error({ ...entry, stack: (reason as Error)?.stack }, "attempt failed");
  else log.warn(entry, "attempt failed");
  metrics.failures.inc({ phase });
  if (!mayStop || severity === "outage" || awaitsLogin(lease, error)) return retry(error);
  if (severity === "fatal" || (severity === "retryable" && failureCounts.isOutOfRetries(error)))
    return stop(lease, error);
  return failureCounts.countAttempt() === "stop" ? stop(lease, noProgress(error.message)) : retry(error);
}

const isRetaining = ({ move }: MoveLease) => move.goal === "move" && move.switchedAt !== null;

/** Nobody watches a retained move, and a cancel has to end. So for them a refused login is an outage, which a new URL ends. */
function awaitsLogin(lease: MoveLease, { code }: MoveError): boolean {
  return code === "node-login-refused" && (isRetaining(lease) || lease.move.goal === "cancel");
}

/** The new owner does not need the old copy, so during `retain` only the reverse stream stops, and the move does not fail. */
function stop(lease: MoveLease, error: MoveError): Promise<void> {
  return isRetaining(lease) && !lease.move.reverseStreamFault
    ? lease.stopReverseStream(error)
    : lease.fail(error);
}

function noProgress(cause: string): ReshardError {
  const message = `One attempt after another is cut short and gets no further. The last cause: ${cause}`;
  return new ReshardError("no-progress", message);
}

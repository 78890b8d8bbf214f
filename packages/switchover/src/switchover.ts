/**
 * The switchover: the one way in which the right to write passes from one node to another.
 *
 * Up to the commit point the source is the owner, and any failure leaves it so. After the commit point nobody can
 * write until the target is enabled, so the only way is forward. If this process fails in between and cannot tell
 * which side of the commit point it was on, `recovery.ts` asks the nodes. `model/` checks both files' protocol.
 */
import { once } from "node:events";
import { emitMarker } from "@reshard/node";
import { backendPid, isLockTimeout, type Lsn, one } from "@reshard/postgres";
import { contend, sleep } from "@reshard/replication";
import {
  beforeDeadline,
  NotNow,
  type Operation,
  type Pause,
  type Sessions,
  type Subject,
  timed,
} from "./subject.ts";

/** Shares of the pause budget. This process gives a try up first, and the database ends the pause if it does not. */
const PROCESS_SHARE = 0.75;
const DATABASE_SHARE = 0.9;
/** A marker that crosses the stream in this time shows that no backlog is left. */
const DRAINED_MS = 10;
const REHEARSE_EVERY_MS = 1000;

/** Tries the switchover, briefly and often, until a try commits. Between tries the writers go on. */
export function switchOver(subject: Subject, operation: Operation): Promise<void> {
  return contend(subject.source, subject.contention, async (lockTimeoutMs) => {
    // 1. Prepare and rehearse: do all that needs no pause.
    const commitMs = await prepare(subject).catch((error) =>
      error instanceof NotNow ? null : Promise.reject(error),
    );
    if (commitMs === null) return false;

    return operation.guardTry(async () => {
      // 2. Record that the switchover is in doubt. From here on, a crash leads to recovery.
      await operation.markInDoubt();
      const pauseMs = await tryOnce(subject, lockTimeoutMs, commitMs);
      // 10. Publish the new owner to the routers, which also ends the doubt.
      if (pauseMs !== null) await operation.publish(pauseMs);
      for (const participant of subject.participants.toReversed()) await participant.afterTry?.();
      if (pauseMs === null) await operation.clearDoubt();
      return pauseMs !== null;
    });
  });
}

/** Returns the length of the pause, or null if the source is surely still the owner. After an error that is unknown. */
async function tryOnce(subject: Subject, lockTimeoutMs: number, commitMs: number): Promise<number | null> {
  const { participants } = subject;
  const { maxPauseMs } = subject.source.supervisor.limits;
  const sessions = await subject.connect();
  await using timekeeper = new AsyncDisposableStack();
  let pausedAt: number;
  let marker: Lsn;
  try {
    for (const participant of participants) await participant.beforeTry?.();

    // 3. Begin the transaction on the source. No writer feels what it does before step 5.
    const timeoutsSql = `set local lock_timeout = ${lockTimeoutMs};
      set local idle_in_transaction_session_timeout = ${Math.max(maxPauseMs, 1000)}`;
    const [{ started }] = await Promise.all([
      one<{ started: string }>(
        sessions.main,
        `begin; ${subject.beginSql(timeoutsSql)}; select now()::text as started`,
      ),
      ...participants.map((participant) => participant.begin?.(timeoutsSql)),
    ]);
    for (const participant of participants) await participant.afterBegin?.(sessions);

    // 4. Bound the pause: the database ends that transaction at the budget, whatever becomes of this process.
    timekeeper.defer(await boundPause(sessions, started, maxPauseMs * DATABASE_SHARE));
    pausedAt = performance.now();
    const deadline = pausedAt + Math.min(maxPauseMs * PROCESS_SHARE, maxPauseMs - commitMs);
    const pause: Pause = { ...sessions, deadline };
    for (const participant of participants) await participant.beforeBlock?.(pause);

    // 5. Block the writers. Once this returns, those that were under way have ended.
    await subject.blockWriters(sessions.main, lockTimeoutMs);

    // 6. Wait until the target has durably applied a marker, and so every write before it.
    const applied = awaitMarker(subject, pause);
    const alongside = participants.map((participant) => participant.whileBlocked?.(pause, applied));
    [marker] = await beforeDeadline(deadline, Promise.all([applied, ...alongside]));

    // 7. Make the last checks.
    for (const participant of participants) {
      confirmInTime(deadline);
      await participant.lastCheck?.(pause);
    }
    confirmInTime(deadline);
  } catch (error) {
    await sessions.main.query("rollback");
    for (const participant of participants) await participant.rollBack?.();
    if (error instanceof NotNow || isLockTimeout(error)) return null;
    throw error;
  }

  using _watchdog = subject.startCommitting();
  // ================================================================================================
  // 8. THE COMMIT POINT. The source records the new owner and commits. From here it refuses writes.
  await subject.commit(sessions.main, marker);
  // ================================================================================================
  await Promise.all(participants.map((participant) => participant.afterCommit?.(sessions)));

  // 9. Enable writes on the target, which ends the pause.
  await subject.enableWrites();
  const pauseMs = performance.now() - pausedAt;
  await subject.flush?.(marker);
  return pauseMs;
}

/** Returns how long the commit and the enabling of writes are expected to take, in milliseconds. */
async function prepare(subject: Subject): Promise<number> {
  for (const participant of subject.participants) await participant.prepare?.();
  await subject.prepare();
  await drain(subject);
  return rehearse(subject);
}

/** Follows the stream until a marker's round trip stops shrinking. It must then be well under the budget. */
async function drain(subject: Subject): Promise<void> {
  const { limits, progress } = subject.source.supervisor;
  const sendMarker = async () =>
    subject.reach(await subject.source.use(emitMarker), performance.now() + limits.maxPauseMs);
  let [last, took] = [Number.POSITIVE_INFINITY, await timed(sendMarker)];
  while (took > DRAINED_MS && took < last * 0.8) [last, took] = [took, await timed(sendMarker)];
  const isDrained = took < limits.maxPauseMs / 3;
  const backlog = `the stream, which is ${Math.round(took)} ms behind: too much for maxPauseMs`;
  progress.waitFor("stream", isDrained ? null : backlog);
  if (!isDrained) throw new NotNow();
}

/** Rehearses until a rehearsal fits the budget, as nothing can be given up once the commit has been sent. */
async function rehearse(subject: Subject): Promise<number> {
  const { supervisor } = subject.source;
  for (let rehearsals = 1; ; rehearsals++) {
    for (const participant of subject.participants) await participant.rehearse?.();
    const { checkMs, commitMs } = (await subject.rehearse?.()) ?? { checkMs: 0, commitMs: 0 };
    const neededMs = (checkMs + commitMs) / PROCESS_SHARE;
    if (neededMs <= supervisor.limits.maxPauseMs) {
      supervisor.progress.waitFor("budget", null);
      // After a wait, what was prepared before it is stale.
      if (rehearsals > 2) throw new NotNow();
      return commitMs;
    }
    // The first rehearsal is slow because the sessions' caches are cold.
    if (rehearsals === 1) continue;
    const need = `a rehearsal of the cutover needs a maxPauseMs of at least ${Math.ceil(neededMs)}`;
    supervisor.progress.waitFor(
      "budget",
      `a higher pause budget: ${need}. Raise it with \`reshard move set\``,
    );
    await sleep(REHEARSE_EVERY_MS, supervisor.signal);
  }
}

/**
 * Starts a statement that sleeps for the budget and then ends the transaction that began at `started`, if that is
 * still open. Returns once the database is counting, with a function that cancels the statement.
 */
async function boundPause({ main, timekeeper, side }: Sessions, started: string, budgetMs: number) {
  const counting = once(timekeeper, "notice");
  const ended = timekeeper.query("select reshard.bound_pause($1, $2, $3)", [
    backendPid(main),
    started,
    budgetMs,
  ]);
  await Promise.race([counting, ended]);
  return async () => {
    // The statement can end no later transaction, so cancelling it only saves time, and may fail.
    await Promise.allSettled([side.query("select pg_cancel_backend($1)", [backendPid(timekeeper)]), ended]);
  };
}

async function awaitMarker(subject: Subject, { side, deadline }: Pause): Promise<Lsn> {
  const marker = await emitMarker(side);
  if (!(await subject.reach(marker, deadline))) throw new NotNow();
  // The try may have been given up meanwhile. Those who wait for the marker must not then use the next try's sessions.
  confirmInTime(deadline);
  return marker;
}

function confirmInTime(deadline: number): void {
  if (performance.now() > deadline) throw new NotNow();
}

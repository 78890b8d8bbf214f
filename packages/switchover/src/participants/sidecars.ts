import { randomUUID } from "node:crypto";
import { type Endpoint, sleep } from "@reshard/replication";
import { beforeDeadline, NotNow, type Participant, type Pause } from "../subject.ts";

/** Shares of the pause budget: for the sidecars to answer, and after which they resume unless the try is committing. */
const ANSWER_SHARE = 0.5;
const EXPIRY_SHARE = 0.8;
/** After a try that failed, clients are left alone for this many times as long as they waited, and more each time. */
const BACKOFF_FACTOR = 4;
const MAX_BACKOFF_MS = 15_000;
const POLL_MS = 200;

interface Sidecar {
  name: string;
  silent: boolean;
  problem: string | null;
  /** The ids of the pauses for which it holds its clients. */
  paused: string[];
}

/** How a switchover talks to the sidecars of its keyspace. A pause that is not ended expires by itself. */
export interface SidecarChannel {
  /** The sidecars that a switchover must wait for. */
  list(): Promise<Sidecar[]>;
  beginPause(id: string, expiresInMs: number): Promise<void>;
  /** Keeps the pause for as long as the switchover is in doubt. Returns false if it has expired. */
  keepThroughCommit(id: string): Promise<boolean>;
  endPause(id: string): Promise<void>;
}

/** Has the sidecars hold PgBouncer's clients across each try, as those clients would not retry a refused write. */
export function pauseSidecars(channel: SidecarChannel, supervisor: Endpoint["supervisor"]): Participant {
  let hasSidecars = false;
  let pause: { id: string; startedAt: number } | undefined;
  /** A sidecar that did not pause in time in the last try. */
  let late: Sidecar | undefined;
  let failures = 0;
  let backoffMs = 0;

  /** Waits until all sidecars are healthy, and their clients have had some time since the last try. */
  async function prepare(): Promise<void> {
    const { progress, signal } = supervisor;
    for (let waited = false; ; waited = true) {
      const unwell = (await channel.list()).find(({ silent, problem }) => silent || problem !== null);
      const what = unwell
        ? `sidecar ${unwell.name}, which ${unwell.silent ? "is silent" : `is failing: ${unwell.problem}`}`
        : late && `a gap between transactions behind sidecar ${late.name}`;
      progress.waitFor("sidecar", what ?? null);
      if (!unwell && backoffMs === 0) {
        if (waited) throw new NotNow();
        return;
      }
      await sleep(backoffMs || POLL_MS, signal);
      [backoffMs, late] = [0, undefined];
    }
  }

  /** Asked now, so that the pause of a keyspace without sidecars sends nothing to the control database. */
  async function beforeTry(): Promise<void> {
    hasSidecars = (await channel.list()).length > 0;
  }

  async function beforeBlock({ deadline }: Pause): Promise<void> {
    if (!hasSidecars) return;
    pause = { id: randomUUID(), startedAt: performance.now() };
    await beforeDeadline(deadline, holdClients(pause.id));
  }

  async function lastCheck({ deadline }: Pause): Promise<void> {
    if (pause && !(await beforeDeadline(deadline, channel.keepThroughCommit(pause.id)))) throw new NotNow();
  }

  async function afterTry(): Promise<void> {
    if (!pause) return;
    const { id, startedAt } = pause;
    pause = undefined;
    // If this fails, the sidecars resume a little later by themselves.
    await channel.endPause(id).catch(() => {});
    const waitedMs = performance.now() - startedAt;
    backoffMs = Math.min(waitedMs * BACKOFF_FACTOR * ++failures, MAX_BACKOFF_MS);
  }

  async function holdClients(id: string): Promise<void> {
    const { limits, signal } = supervisor;
    const deadline = performance.now() + limits.maxPauseMs * ANSWER_SHARE;
    await channel.beginPause(id, limits.maxPauseMs * EXPIRY_SHARE);
    do {
      await sleep(2, signal);
      late = (await channel.list()).find(({ paused }) => !paused.includes(id));
    } while (late && performance.now() < deadline);
    if (late) throw new NotNow();
  }

  return { prepare, beforeTry, beforeBlock, lastCheck, afterTry };
}

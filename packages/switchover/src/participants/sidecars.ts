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
export class SidecarPauses implements Participant {
  readonly #channel: SidecarChannel;
  readonly #supervisor: Endpoint["supervisor"];
  #hasSidecars = false;
  #pause: { id: string; startedAt: number } | undefined;
  /** A sidecar that did not pause in time in the last try. */
  #late: Sidecar | undefined;
  #failures = 0;
  #backoffMs = 0;

  constructor(channel: SidecarChannel, supervisor: Endpoint["supervisor"]) {
    this.#channel = channel;
    this.#supervisor = supervisor;
  }

  /** Waits until all sidecars are healthy, and their clients have had some time since the last try. */
  async prepare(): Promise<void> {
    const { progress, signal } = this.#supervisor;
    for (let waited = false; ; waited = true) {
      const unwell = (await this.#channel.list()).find(({ silent, problem }) => silent || problem !== null);
      const what = unwell
        ? `sidecar ${unwell.name}, which ${unwell.silent ? "is silent" : `is failing: ${unwell.problem}`}`
        : this.#late && `a gap between transactions behind sidecar ${this.#late.name}`;
      progress.waitFor("sidecar", what ?? null);
      if (!unwell && this.#backoffMs === 0) {
        if (waited) throw new NotNow();
        return;
      }
      await sleep(this.#backoffMs || POLL_MS, signal);
      [this.#backoffMs, this.#late] = [0, undefined];
    }
  }

  /** Asked now, so that the pause of a keyspace without sidecars sends nothing to the control database. */
  async beforeTry(): Promise<void> {
    this.#hasSidecars = (await this.#channel.list()).length > 0;
  }

  async beforeBlock({ deadline }: Pause): Promise<void> {
    if (!this.#hasSidecars) return;
    this.#pause = { id: randomUUID(), startedAt: performance.now() };
    await beforeDeadline(deadline, this.#holdClients(this.#pause.id));
  }

  async lastCheck({ deadline }: Pause): Promise<void> {
    if (this.#pause && !(await beforeDeadline(deadline, this.#channel.keepThroughCommit(this.#pause.id))))
      throw new NotNow();
  }

  async afterTry(): Promise<void> {
    if (!this.#pause) return;
    const { id, startedAt } = this.#pause;
    this.#pause = undefined;
    // If this fails, the sidecars resume a little later by themselves.
    await this.#channel.endPause(id).catch(() => {});
    const waitedMs = performance.now() - startedAt;
    this.#backoffMs = Math.min(waitedMs * BACKOFF_FACTOR * ++this.#failures, MAX_BACKOFF_MS);
  }

  async #holdClients(id: string): Promise<void> {
    const { limits, signal } = this.#supervisor;
    const deadline = performance.now() + limits.maxPauseMs * ANSWER_SHARE;
    await this.#channel.beginPause(id, limits.maxPauseMs * EXPIRY_SHARE);
    do {
      await sleep(2, signal);
      this.#late = (await this.#channel.list()).find(({ paused }) => !paused.includes(id));
    } while (this.#late && performance.now() < deadline);
    if (this.#late) throw new NotNow();
  }
}

import { randomUUID } from "node:crypto";
import type { Sidecar, Sidecars } from "@reshard/control";
import { sleep, within } from "@reshard/replication";
import type { MoveStream } from "../../runtime/stream.ts";
import type { AroundPause } from "./handover.ts";

/** Shares of the pause budget: for the sidecars to answer, and after which they resume unless the try is committing. */
const ANSWER_SHARE = 0.5;
const EXPIRY_SHARE = 0.8;
/** After a try that failed, clients are left alone for this many times as long as they waited, and more each time. */
const REST_FACTOR = 4;
const MAX_REST_MS = 15_000;

/** Has the keyspace's sidecars hold PgBouncer's clients across each try, as those would not retry a refusal. */
export class SidecarPauses {
  readonly #stream: MoveStream;
  readonly #sidecars: Sidecars;
  #open: { id: string; at: number } | undefined;
  #holdout: Sidecar | undefined;
  #failures = 0;
  #restMs = 0;

  constructor(stream: MoveStream) {
    this.#stream = stream;
    this.#sidecars = stream.attempt.consent.sidecars;
  }

  /** Waits until a try is worth making clients wait for, and says whether it had to. */
  async outlastTrouble(): Promise<boolean> {
    const { progress, signal } = this.#stream;
    for (let waited = false; ; waited = true) {
      const unwell = (await this.#awaited()).find(({ silent, problem }) => silent || problem !== null);
      const what = unwell
        ? `sidecar ${unwell.name}, which ${unwell.silent ? "is silent" : `is failing: ${unwell.problem}`}`
        : this.#holdout && `a gap between transactions behind sidecar ${this.#holdout.name}`;
      progress.waitFor("sidecar", what ?? null);
      if (!unwell && this.#restMs === 0) return waited;
      await sleep(this.#restMs || 200, signal);
      [this.#restMs, this.#holdout] = [0, undefined];
    }
  }

  /** Nothing if the keyspace has no sidecar, so that its pause stays as it is. */
  async around(): Promise<AroundPause | undefined> {
    if ((await this.#awaited()).length === 0) return undefined;
    return async (pause, deadline) => {
      const inTime = (work: Promise<boolean>) =>
        within(deadline - performance.now(), work, () => null).catch(
          (error) => error && Promise.reject(error),
        );
      const id = randomUUID();
      this.#open = { id, at: performance.now() };
      if (!(await inTime(this.#holdClients(id)))) return false;
      await pause();
      return (
        Boolean(await inTime(this.#sidecars.pauses.keepThroughCommit(id))) && performance.now() < deadline
      );
    };
  }

  /** For when the try's outcome is known and published. Without it the sidecars resume a little later. */
  async resume(): Promise<void> {
    if (!this.#open) return;
    const { id, at } = this.#open;
    this.#open = undefined;
    await this.#sidecars.pauses.end(this.#stream.move, id).catch(() => {});
    this.#restMs = Math.min((performance.now() - at) * REST_FACTOR * ++this.#failures, MAX_REST_MS);
  }

  async #holdClients(id: string): Promise<boolean> {
    const { move, signal } = this.#stream;
    const deadline = performance.now() + move.options.maxPauseMs * ANSWER_SHARE;
    await this.#sidecars.pauses.begin(move, id, move.options.maxPauseMs * EXPIRY_SHARE);
    do {
      await sleep(2, signal);
      this.#holdout = (await this.#awaited()).find(({ paused }) => !paused.includes(id));
    } while (this.#holdout && performance.now() < deadline);
    return !this.#holdout;
  }

  #awaited(): Promise<Sidecar[]> {
    return this.#sidecars.awaited(this.#stream.move.keyspace);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Directory } from "./directory.ts";
import { fetchMap, type MapSource } from "./fetch-map.ts";

// Longer than the orchestrator's 25 s, so only a half-open socket runs into it.
const POLL_TIMEOUT_MS = 35_000;
const REFRESH_TIMEOUT_MS = 2_000;

/** Keeps a directory current. It never throws: without the orchestrator, the directory just gets no news. */
export class Follower {
  readonly #source: MapSource;
  readonly #directory: Directory;
  readonly #report: (error: Error) => void;
  readonly #announce: () => void;
  readonly #stop = new AbortController();
  readonly #polling: Promise<void>;
  #refreshing: Promise<boolean> | undefined;

  constructor(source: MapSource, directory: Directory, report: (error: Error) => void, announce: () => void) {
    this.#announce = announce;
    this.#source = source;
    this.#directory = directory;
    this.#report = report;
    this.#polling = this.#poll();
  }

  /** Asks for the map now, and says whether it came. Callers share one request. */
  refresh(): Promise<boolean> {
    this.#refreshing ??= this.#load(REFRESH_TIMEOUT_MS).finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#polling, this.#refreshing]);
  }

  async #poll(): Promise<void> {
    const { signal } = this.#stop;
    let failures = 0;
    while (!signal.aborted) {
      const seen = this.#directory.servedVersion;
      // After an outage the version may have gone back, and a poll for a later one would not say so.
      const loaded = await this.#load(POLL_TIMEOUT_MS, failures === 0 ? seen : undefined);
      failures = loaded ? 0 : failures + 1;
      if (this.#directory.servedVersion !== seen) continue;
      const delay = Math.min(50 * 2 ** failures, 2_000) * (0.5 + Math.random());
      await sleep(delay, undefined, { signal }).catch(() => {});
    }
  }

  async #load(timeoutMs: number, after?: number): Promise<boolean> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    try {
      const signal = AbortSignal.any([this.#stop.signal, timeout.signal]);
      this.#directory.update(await fetchMap(this.#source, signal, after));
      this.#announce();
      return true;
    } catch (error) {
      if (!this.#stop.signal.aborted) this.#report(error as Error);
      return false;
    } finally {
      clearTimeout(timer);
    }
  }
}

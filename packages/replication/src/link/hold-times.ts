import { MAX_PAUSE_MS } from "@reshard/contract";
import type { Holder } from "@reshard/postgres";

const ROUNDS_KEPT = 5;
/** Polling misses a transaction's start and its end, and the next one may be longer. */
const padded = (ms: number) => ms * 1.25 + 100;

/** A try for a lock waits for at most this share of maxPauseMs. The rest is for the work that needs the lock. */
export const LOCK_SHARE = 0.5;

/** Measures for how long other transactions keep a lock, and so how long a try must wait to get it while they overlap. */
export class HoldTimes {
  #open = new Map<string, { firstSeen: number; lastSeen: number }>();
  /** For each of the last rounds of waiting, the longest hold that ended in it. The newest is first. */
  #rounds = [0];

  /** Takes the holders that a poll has just found. */
  note(holders: Holder[]): void {
    const now = performance.now();
    const open = new Map(
      holders.map(({ id }) => [id, { firstSeen: this.#open.get(id)?.firstSeen ?? now, lastSeen: now }]),
    );
    for (const [id, { firstSeen, lastSeen }] of this.#open) {
      if (!open.has(id)) this.#rounds[0] = Math.max(this.#rounds[0] ?? 0, lastSeen - firstSeen);
    }
    this.#open = open;
  }

  nextRound(): void {
    this.#rounds = [0, ...this.#rounds].slice(0, ROUNDS_KEPT);
  }

  /** The wait that outlasts the holders, if they keep outlasting `triedMs` and the budget allows it. Otherwise 0. */
  neededMs(triedMs: number, maxPauseMs: number): number {
    const { longest, recurring } = this.#measure();
    const allowed = maxPauseMs * LOCK_SHARE;
    return recurring > triedMs / 2 && recurring <= allowed ? Math.min(padded(longest), allowed) : 0;
  }

  /** What the operator can do, if the holders keep outlasting what the budget allows. */
  advice(maxPauseMs: number, command = "reshard move set"): string | undefined {
    const { longest, recurring } = this.#measure();
    const allowed = maxPauseMs * LOCK_SHARE;
    if (recurring < allowed / 2 || padded(recurring) <= allowed) return undefined;
    const enough = Math.ceil(padded(longest) / LOCK_SHARE / 100) * 100;
    const remedy =
      enough > MAX_PAUSE_MS
        ? "No maxPauseMs is enough: stop them for a moment"
        : `\`${command} --max-pause-ms ${enough}\` would do, and writes could then wait that long`;
    return `Transactions there overlap and last up to ${(longest / 1000).toFixed(1)} s. ${remedy}`;
  }

  /** One long transaction says nothing about the next, so what counts as recurring is the second longest. */
  #measure() {
    const [longest = 0, recurring = 0] = this.#rounds.toSorted((a, b) => b - a);
    return { longest, recurring };
  }
}

import type { Sample, State } from "@reshard/contract";
import { sum } from "@reshard/units";
import { LRUCache } from "lru-cache";
import type { Plan, PlanMove, Plans } from "../stores/plans.ts";
import type { Moves } from "./index.ts";

const MAX_SERIES = 500;
const MAX_SAMPLES = 400;
const GAP_SECONDS = 10;
const AT_WORK = ["running", "ready"] as const;
const REPORTING: State[] = [...AT_WORK, "switched"];
const page = { limit: 200, offset: 0 };

/** Halves the older half. A gap that goes passes to the next sample, so that no line is drawn across it. */
function thin(samples: Sample[]): Sample[] {
  return samples.flatMap((sample, index) => {
    if (index === 0 || index > samples.length / 2) return sample;
    if (index % 2) return [];
    const before = samples[index - 1];
    return before?.bytesPerSecond === null ? before : sample;
  });
}

/** Series of samples in bounded memory: at most one a second, and fewer the older they are. */
export class SampleHistory {
  readonly #series = new LRUCache<string, Sample[]>({ max: MAX_SERIES });

  of(id: string): Sample[] {
    return this.#series.peek(id) ?? [];
  }

  add(id: string, sample: Sample): void {
    const samples = this.of(id);
    const last = samples.at(-1)?.at;
    if (last !== undefined && sample.at - last < 1) return;
    if (last !== undefined && sample.at - last > GAP_SECONDS)
      samples.push({ at: last + 1, bytesPerSecond: null, lagBytes: null });
    samples.push(sample);
    this.#series.set(id, samples.length > MAX_SAMPLES ? thin(samples) : samples);
  }
}

/** Keeps the rates that workers report in this process's memory, so that a plot has a past when its page is opened. */
export class Rates {
  readonly #history = new SampleHistory();
  readonly #moves: Moves;
  readonly #plans: Plans;

  constructor(moves: Moves, plans: Plans) {
    this.#moves = moves;
    this.#plans = plans;
  }

  /** Adds a sample, and returns the series. */
  ofMove(move: PlanMove): Sample[] {
    return this.#record(move.id, [move]);
  }

  /** Adds a sample of the plan's moves together, and returns the series. */
  async ofPlan(plan: Plan): Promise<Sample[]> {
    return this.#record(plan.id, [...(await this.#plans.movesOf(plan)).values()]);
  }

  /** Returns whether any move is at work. Switched moves can be many and last for days, so they are left out. */
  async recordAll(): Promise<boolean> {
    const moves = [];
    for (const state of AT_WORK) moves.push(...(await this.#moves.list({ state, ...page })));
    for (const move of moves) this.ofMove(move);
    if (moves.length === 0) return false;
    for (const state of AT_WORK)
      for (const plan of await this.#plans.list({ state, ...page })) await this.ofPlan(plan);
    return true;
  }

  #record(id: string, moves: PlanMove[]): Sample[] {
    // A move that has stopped keeps its last report, which no longer holds.
    const reports = moves.flatMap(({ state, progress }) =>
      progress && REPORTING.includes(state) ? progress : [],
    );
    const lags = reports.flatMap(({ lagBytes }) => (lagBytes === null ? [] : Number(lagBytes)));
    if (reports.length > 0) {
      this.#history.add(id, {
        at: Date.now() / 1000,
        bytesPerSecond: sum(reports, (report) => report.bytesPerSecond),
        lagBytes: lags.length > 0 ? Math.max(...lags) : null,
      });
    }
    return this.#history.of(id);
  }
}

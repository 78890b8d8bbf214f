import type { Sample, State } from "@reshard/contract";
import type { Control, Plan, PlanMove } from "@reshard/control";
import { sum } from "@reshard/units";
import { History } from "./history.ts";

const AT_WORK: State[] = ["running", "ready"];
const page = { limit: 200, offset: 0 };

/** Keeps the rates that workers report, so that a plot has a past when its page is opened. */
export class Recorder {
  readonly #history = new History();

  /** Adds a sample of these moves together, and returns the series. */
  record(id: string, moves: PlanMove[]): Sample[] {
    // A move that has stopped keeps its last report, which no longer holds.
    const reports = moves.flatMap(({ state, progress }) =>
      progress && [...AT_WORK, "switched"].includes(state) ? progress : [],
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

  async recordPlan({ plans }: Control, plan: Plan): Promise<Sample[]> {
    return this.record(plan.id, [...(await plans.movesOf(plan)).values()]);
  }

  /** Switched moves can be many and last for days, so they are recorded only while someone looks. */
  async recordAll(control: Control): Promise<void> {
    const moves = [];
    for (const state of AT_WORK) moves.push(...(await control.moves.list({ state, ...page })));
    for (const move of moves) this.record(move.id, [move]);
    if (moves.length === 0) return;
    for (const state of ["running", "ready"] as const)
      for (const plan of await control.plans.list({ state, ...page })) await this.recordPlan(control, plan);
  }
}

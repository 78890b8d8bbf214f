import { setTimeout as sleep } from "node:timers/promises";
import type { PlanView } from "@reshard/orchestrator";
import { type ApiClient, isPassing, path } from "./client.ts";
import { planStatus } from "./describe-plan.ts";
import { printLines } from "./print.ts";

const POLL_MS = 300;
const OUTAGE_MS = 60_000;

/** Follows a plan, also across a restart of the orchestrator, until it ends or waits for the operator. */
export async function watchPlan(client: ApiClient, first: PlanView, quiet: boolean): Promise<PlanView> {
  const shown = new Map<string, string>();
  const show = (key: string, line: string) => {
    if (!quiet && shown.get(key) !== line) printLines([line]);
    shown.set(key, line);
  };
  let [plan, heardAt] = [first, performance.now()];
  for (;;) {
    for (const { id, from, to, state, phase, waitingFor } of plan.moves) {
      const step = state === "running" ? `${phase}${waitingFor ? `, waiting for ${waitingFor}` : ""}` : state;
      if (state !== "planned") show(id, `  ${from} -> ${to}: ${step}`);
    }
    show(plan.id, planStatus({ ...plan, progress: { ...plan.progress, secondsLeft: null } }));
    if (plan.state !== "running") return plan;
    await sleep(POLL_MS);
    try {
      plan = await client.get<PlanView>(path`/plans/${plan.id}`);
      heardAt = performance.now();
    } catch (error) {
      if (!isPassing(error) || performance.now() - heardAt > OUTAGE_MS) throw error;
    }
  }
}

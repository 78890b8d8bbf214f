import type { PlanView } from "@reshard/contract";
import type { ApiClient } from "@reshard/contract/client";
import { planNextSteps, planStatus } from "../describe/plan.ts";
import { table } from "../print.ts";
import { bar, busyBar } from "./bars.ts";
import type { Watched } from "./watch.ts";

type PlanMove = PlanView["moves"][number];

const stepOf = ({ state, phase, waitingFor }: PlanMove) =>
  state === "running" ? `${phase}${waitingFor ? `, waiting for ${waitingFor}` : ""}` : state;

function frame(plan: PlanView, columns: number): string[] {
  const { moves, switched, finished } = plan.progress;
  const going = plan.aim === "finish" && !plan.cleanupRequested;
  const rows = plan.moves
    .filter(({ state }) => ["queued", "running", "ready", "paused", "failed"].includes(state))
    .map((move) => [
      `  ${move.from} -> ${move.to}`,
      move.state === "running" && move.phase !== "copy" ? busyBar(columns) : bar(move.copied, columns),
      stepOf(move),
    ]);
  const whole = [
    `  ${going ? "switched" : "finished"}`,
    bar(moves ? (going ? switched : finished) / moves : 1, columns),
  ];
  return [planStatus(plan), ...table([[...whole, ""], ...rows])];
}

export const watchedPlan = (client: ApiClient, id: string): Watched<PlanView> => ({
  noun: "plan",
  read: () => client.call("GET /plans/:id", { id }),
  hasStopped: ({ state }) => state !== "running",
  view: (plan) => ({
    frame: (columns) => frame(plan, columns),
    steps: () => [
      ...plan.moves
        .filter(({ state }) => state !== "planned")
        .map((move) => ({ key: move.id, text: `  ${move.from} -> ${move.to}: ${stepOf(move)}` })),
      { key: id, text: planStatus({ ...plan, progress: { ...plan.progress, secondsLeft: null } }) },
    ],
  }),
  ending: planNextSteps,
  failed: ({ state, aim }, first) => state === "failed" || aim !== first.aim,
});

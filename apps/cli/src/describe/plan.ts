import type { PlanSummary, PlanVerb, PlanView } from "@reshard/contract";
import { count, duration, ranges, size } from "@reshard/units";
import { errorLines, findingLines, table, tableOf, warningLines } from "../print.ts";

const MOST_RANGES = 40;

const shardsOf = (shards: number[]) => {
  const text = ranges(shards);
  return text.length > MOST_RANGES ? `${shards.length} shards` : text;
};

export const load = (amount: number): string => count(Math.round(amount));

export function planStatus({ state, aim, progress, waitingFor, startedAt }: PlanSummary): string {
  const { moves, switched, finished, secondsLeft } = progress;
  const toward = aim !== "finish" && state === "running" ? ` (toward ${aim})` : "";
  const parts = [
    startedAt && `${switched} of ${moves} moves switched, ${finished} finished`,
    secondsLeft && `about ${duration(secondsLeft)} left`,
    waitingFor && `waiting for ${waitingFor}`,
  ].filter(Boolean);
  return state + toward + (parts.length > 0 ? `: ${parts.join(", ")}` : "");
}

const describeMoves = tableOf<PlanView["moves"][number]>({
  MOVE: "id",
  SHARDS: ({ shards }) => shardsOf(shards),
  FROM: "from",
  TO: "to",
  SIZE: ({ estimate }) => size(estimate.bytes),
  STATE: ({ state, phase }) => (state === "running" ? phase : state),
});

function nodeLines({ nodes }: PlanView): string[] {
  const change = (before: string | number, after: string | number) =>
    before === after ? before : `${before} -> ${after}`;
  return table([
    ["NODE", "WEIGHT", "SHARDS", "SIZE", "LOAD"],
    ...nodes.map(({ name, weight, before, after }) => [
      name,
      weight,
      change(before.shards, after.shards),
      change(size(before.bytes), size(after.bytes)),
      change(load(before.load), load(after.load)),
    ]),
  ]);
}

/** The verbs to suggest, of those that the API says are possible. */
function suggestions({ error, actions }: PlanView): PlanVerb[] {
  const wanted: PlanVerb[] = error ? ["resume", "cancel"] : ["start", "resume", "cutover"];
  const forward = wanted.filter((verb) => actions.includes(verb));
  const closing = (["cleanup", "rollback"] as const).filter((verb) => actions.includes(verb));
  return forward.length > 0 ? forward : closing;
}

export function planNextSteps(plan: PlanView): string[] {
  const { id, state, finishedAt, error, findings } = plan;
  if (finishedAt || state === "running") return [];
  if (!error && findings.length > 0) return ["It would be refused:", ...findingLines(findings)];
  const commands = suggestions(plan).map((verb) => `reshard plan ${verb} ${id}`);
  return [
    ...(error ? errorLines(error) : []),
    ...(commands.length > 0 ? [`Next: ${commands.join(", or ")}`] : []),
  ];
}

export function describePlan(plan: PlanView): string[] {
  const { id, goal, keyspace, version, estimate, change, reserve, skew, by } = plan;
  return [
    `plan ${id}: ${goal} of ${keyspace}, made for map version ${version}`,
    planStatus(plan),
    "",
    ...(change ? [`${change.when === "before" ? "First" : "Last"}: ${change.summary}.`] : []),
    ...(plan.moves.length > 0 ? describeMoves(plan.moves) : ["No shard has to move."]),
    "",
    ...nodeLines(plan),
    "",
    `About ${count(estimate.rows)} rows, ${size(estimate.bytes)} and ${duration(estimate.seconds)}. Skew by ${by}: ${skew.before} -> ${skew.after}.`,
    ...(reserve ? [`Node ${reserve.node} is marked as ${reserve.kind}, and rebalances leave it alone.`] : []),
    ...warningLines(plan.warnings),
    ...planNextSteps(plan),
  ];
}

export const describePlans = tableOf<PlanSummary>({
  ID: "id",
  KEYSPACE: "keyspace",
  GOAL: "goal",
  STATE: "state",
  SWITCHED: ({ progress }) => `${progress.switched}/${progress.moves}`,
  SIZE: ({ estimate }) => size(estimate.bytes),
  BY: "origin",
  CREATED: "createdAt",
});

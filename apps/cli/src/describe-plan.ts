import type { PlanSummary, PlanView } from "@reshard/contract";
import { count, duration, ranges, size } from "@reshard/units";
import { errorLines, findingLines, table, warningLines } from "./print.ts";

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

function moveLines({ moves }: PlanView): string[] {
  if (moves.length === 0) return ["No shard has to move."];
  return table([
    ["MOVE", "SHARDS", "FROM", "TO", "SIZE", "STATE"],
    ...moves.map(({ id, shards, from, to, estimate, state, phase }) => [
      id,
      shardsOf(shards),
      from,
      to,
      size(estimate.bytes),
      state === "running" ? phase : state,
    ]),
  ]);
}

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

export function planNextSteps({ id, state, finishedAt, error, findings }: PlanView): string[] {
  const ask = (...verbs: string[]) =>
    `Next: ${verbs.map((verb) => `reshard plan ${verb} ${id}`).join(", or ")}`;
  if (finishedAt || state === "running") return [];
  if (error) return [...errorLines(error), ask("resume", "cancel")];
  if (findings.length > 0) return ["It would be refused:", ...findingLines(findings)];
  const verb = { proposed: "start", paused: "resume", ready: "cutover" }[state as string];
  return [verb ? ask(verb) : ask("cleanup", "rollback")];
}

export function describePlan(plan: PlanView): string[] {
  const { id, goal, keyspace, version, estimate, change, reserve, skew, by } = plan;
  return [
    `plan ${id}: ${goal} of ${keyspace}, made for map version ${version}`,
    planStatus(plan),
    "",
    ...(change ? [`${change.when === "before" ? "First" : "Last"}: ${change.summary}.`] : []),
    ...moveLines(plan),
    "",
    ...nodeLines(plan),
    "",
    `About ${count(estimate.rows)} rows, ${size(estimate.bytes)} and ${duration(estimate.seconds)}. Skew by ${by}: ${skew.before} -> ${skew.after}.`,
    ...(reserve ? [`Node ${reserve.node} is marked as ${reserve.kind}, and rebalances leave it alone.`] : []),
    ...warningLines(plan.warnings),
    ...planNextSteps(plan),
  ];
}

export const describePlans = (plans: PlanSummary[]): string[] =>
  table([
    ["ID", "KEYSPACE", "GOAL", "STATE", "SWITCHED", "SIZE", "BY", "CREATED"],
    ...plans.map(({ id, keyspace, goal, state, progress, estimate, origin, createdAt }) => [
      id,
      keyspace,
      goal,
      state,
      `${progress.switched}/${progress.moves}`,
      size(estimate.bytes),
      origin,
      createdAt,
    ]),
  ]);

import { randomUUID } from "node:crypto";
import { type PlanRequest, pickMoveOptions, secondsFor } from "@reshard/contract";
import type { Control, NewPlan, Plan } from "@reshard/control";
import { type Finding, finding, type Measure, refuseOutsideRegion } from "@reshard/shardmap";
import { checkMoves, distinctFindings } from "./check.ts";
import { drain, listed, rebalance } from "./goals.ts";
import { isolate } from "./isolate.ts";
import { estimateOf, forecast, type Outline } from "./outline.ts";
import { merge, split } from "./rule-goals.ts";
import { readSituation, type Situation } from "./situation.ts";
import { foreseeShortage } from "./slots.ts";

const measureOf = (request: PlanRequest): Measure => ("by" in request ? request.by : "count");

function outlineOf(control: Control, situation: Situation, request: PlanRequest): Promise<Outline> | Outline {
  switch (request.goal) {
    case "rebalance":
      return rebalance(control, situation, request);
    case "drain":
      return drain(control, situation, request);
    case "isolate":
      return isolate(control, situation, request);
    case "split":
      return split(control, situation, request);
    case "merge":
      return merge(situation, request);
    default:
      return listed(situation, request.moves);
  }
}

/** Refuses a target in the wrong region and warns of a reserved one, whoever chose it. */
async function vetTargets(
  control: Pick<Control, "nodes">,
  { fleet, reservations, map }: Situation,
  outline: Outline,
): Promise<Finding[]> {
  const warnings: Finding[] = [];
  for (const { shards, checkedAs = shards, to } of outline.moves) {
    const target = fleet.find(({ name }) => name === to) ?? (await control.nodes.get(to));
    refuseOutsideRegion({ name: map.keyspace, routing: map.routing }, checkedAs, target);
    const reservation = reservations.find(({ node }) => node === to);
    if (!reservation || outline.reserve?.node === to) continue;
    warnings.push(finding("node-reserved", to, `Node ${to} is ${reservation.kind}.`));
  }
  return warnings;
}

function warnOfMissingFigures({ measurement, map }: Situation, by: Measure): Finding[] {
  const unknown = by === "load" ? measurement.shards.filter(({ rates }) => rates === "unknown").length : 0;
  const warn = (object: string, message: string) => finding("figures-missing", object, message);
  return [
    ...measurement.faults.map(({ node, message }) => warn(node, `Node ${node} was not measured: ${message}`)),
    ...(unknown > 0
      ? [warn(map.keyspace, `The load of ${unknown} shard(s) is unknown, and counts as 0.`)]
      : []),
  ];
}

/** Checks and estimates an outline. Changes nothing. */
export async function draftFrom(
  control: Control,
  situation: Situation,
  outline: Outline,
  request: PlanRequest,
): Promise<Omit<NewPlan, "id" | "origin">> {
  const { keyspace, movesPerNode, window, goal = "moves" } = request;
  const { shards, change = null, reserve = null, home = null } = outline;
  const [options, by] = [pickMoveOptions(request), measureOf(request)];
  const reserved = await vetTargets(control, situation, outline);
  const named = outline.moves.map((move) => ({ id: randomUUID(), ...move }));
  const { findings, warnings, seconds } = await checkMoves(control, keyspace, named, options);
  const shardsOf = (move: { shards: number[] }) => move.shards.flatMap((id) => shards[id] ?? []);
  const moves = named.map((move) => ({
    ...move,
    estimate: estimateOf(shardsOf(move), seconds.get(move.id) ?? 0),
  }));
  const shortage = options.retain === 0 ? [] : await foreseeShortage(control, moves);
  const { version, generation = 1 } = situation.map;
  return {
    keyspace,
    goal,
    options,
    findings,
    warnings: distinctFindings([
      ...outline.warnings,
      ...reserved,
      ...warnOfMissingFigures(situation, by),
      ...shortage,
      ...warnings,
    ]),
    blueprint: {
      ...{ by, version, generation, movesPerNode, window, change, reserve, home },
      estimate: estimateOf(moves.flatMap(shardsOf), secondsFor(moves, movesPerNode)),
      ...forecast(situation, outline, by),
      moves,
    },
  };
}

export async function proposePlan(control: Control, id: string, request: PlanRequest): Promise<Plan> {
  const situation = await readSituation(control, request.keyspace, measureOf(request));
  const draft = await draftFrom(control, situation, await outlineOf(control, situation, request), request);
  return control.plans.create({ ...draft, id, origin: "operator" });
}

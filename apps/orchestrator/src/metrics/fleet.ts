// The gauges that come from the control database, and are the same at every orchestrator.
import { isFinished, stateSchema } from "@reshard/contract";
import type { Control, Standing, SurveySample } from "@reshard/control";
import { sum } from "@reshard/units";
import { Gauge, Registry } from "prom-client";
import { showStats } from "../stats-view.ts";

const HELP = {
  control_up: "Whether the control database answered",
  map_version: "The latest version of the map",
  moves: "Unfinished moves",
  moves_faulty: "Unfinished moves that show an error",
  moves_unattended: "Moves that should have a worker and have none",
  moves_throttled: "Moves that a brake holds back",
  moves_mismatched: "Unfinished moves whose copies were found to differ",
  move_phase_seconds: "The longest that a queued or running move has been in the phase",
  move_copied_bytes: "What the moves under way have copied",
  move_size_bytes: "What the moves under way have to copy in all",
  move_lag_bytes: "The WAL that the slowest move's stream has yet to apply",
  reference_lag_bytes: "The same for the feeds of reference tables",
  reference_feeds_faulty: "Feeds of reference tables that show an error or have no worker",
  survey_timestamp_seconds: "When the nodes were last surveyed",
  node_up: "Whether the node answered",
  node_retained_wal_bytes: "The WAL that the fullest of reshard's slots keeps",
  node_shards: "Shards that the map gives the node",
  shards_unowned: "Shards that no node owns, though the map's node answers",
  shards_contested: "Shards that several nodes own",
  shards_unreachable: "Shards whose node does not answer",
  node_data_bytes: "The size of the node's shards when they were last measured",
  keyspace_skew: "How many times its share the fullest node had then",
};

export type Sample = [gauge: keyof typeof HELP, labels: SurveySample[1], value: number];

/** A new registry for each scrape keeps no series of what has been removed, and shows no zero for a gauge with no sample. */
export function toRegistry(samples: Sample[]): Registry {
  const registry = new Registry();
  for (const [name, own] of Map.groupBy(samples, ([name]) => name)) {
    const labelNames = Object.keys(own[0]?.[1] ?? {});
    const gauge = new Gauge({ name: `reshard_${name}`, help: HELP[name], labelNames, registers: [registry] });
    for (const [, labels, value] of own) gauge.set(labels, value);
  }
  return registry;
}

export async function sampleFleet(control: Control): Promise<Sample[]> {
  const keyspaces = await control.keyspaces.list();
  const standings = Map.groupBy(await control.overview.standings(), ({ keyspace }) => keyspace);
  const samples = keyspaces.flatMap(({ name, version }): Sample[] => [
    ["map_version", { keyspace: name }, version],
    ...sampleMoves(name, standings.get(name) ?? []),
  ]);
  const survey = await control.surveys.want();
  if (!survey) return samples;
  const nodes = await control.nodes.list();
  const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
  for (const { name: keyspace } of keyspaces) {
    const stored = await control.stats.latest(keyspace);
    if (!stored) continue;
    const stats = showStats(keyspace, stored, nodes, reserved);
    for (const [measure, times] of Object.entries(stats.skew))
      samples.push(["keyspace_skew", { keyspace, measure }, times]);
    for (const { name: node, shards, bytes } of stats.nodes)
      if (shards > 0) samples.push(["node_data_bytes", { keyspace, node }, Number(bytes)]);
  }
  return [...samples, ...survey];
}

/** No label names a move, as each new one would make new series for ever. */
function* sampleMoves(keyspace: string, standings: Standing[]): Generator<Sample> {
  const { shards: moves = [], reference: feeds = [] } = Object.groupBy(standings, ({ kind }) => kind);
  const underWay = moves.filter(({ state }) => state === "queued" || state === "running");
  const attended = ({ held, state }: Standing) => held || state === "paused" || state === "failed";
  const most = (of: Standing[], field: "lagBytes" | "phaseSeconds") =>
    Math.max(0, ...of.map((move) => move[field]));
  for (const state of stateSchema.options.filter((state) => !isFinished(state)))
    yield ["moves", { keyspace, state }, moves.filter((move) => move.state === state).length];
  for (const [phase, group] of Map.groupBy(underWay, ({ phase }) => phase))
    yield ["move_phase_seconds", { keyspace, phase }, most(group, "phaseSeconds")];
  yield ["moves_faulty", { keyspace }, moves.filter((move) => move.faulty).length];
  yield ["moves_unattended", { keyspace }, moves.filter((move) => !attended(move)).length];
  yield ["moves_throttled", { keyspace }, underWay.filter((move) => move.throttled).length];
  yield ["moves_mismatched", { keyspace }, moves.filter((move) => move.mismatched).length];
  yield ["move_copied_bytes", { keyspace }, sum(underWay, (move) => move.bytes)];
  yield ["move_size_bytes", { keyspace }, sum(underWay, (move) => move.totalBytes)];
  yield ["move_lag_bytes", { keyspace }, most(moves, "lagBytes")];
  yield ["reference_lag_bytes", { keyspace }, most(feeds, "lagBytes")];
  yield ["reference_feeds_faulty", { keyspace }, feeds.filter(({ faulty, held }) => faulty || !held).length];
}

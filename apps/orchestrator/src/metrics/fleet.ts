import type { Control, Survey } from "@reshard/control";
import type { Registry } from "prom-client";
import { showStats } from "../stats-view.ts";
import { describeMoves, Gauges } from "./gauges.ts";

/** The metrics that are the same at every orchestrator. Rejects if the control database does not answer. */
export async function collectFleetMetrics(control: Control): Promise<Registry[]> {
  const gauges = new Gauges();
  const keyspaces = await control.keyspaces.list();
  const names = keyspaces.map(({ name }) => name);
  const version = gauges.define("map_version", "The latest version of the map");
  for (const keyspace of keyspaces) version({ keyspace: keyspace.name }, keyspace.version);
  describeMoves(gauges, names, await control.overview.standings());
  const survey = await control.surveys.want();
  if (survey) {
    describeNodes(gauges, survey);
    await describeSkew(gauges, names, control);
  }
  return [gauges.registry];
}

function describeNodes(gauges: Gauges, { at, nodes, keyspaces }: Survey & { at: Date }): void {
  gauges.add("survey_timestamp_seconds", "When the nodes were last surveyed", [[{}, at.getTime() / 1000]]);
  const up = gauges.define("node_up", "Whether the node answered");
  const wal = gauges.define("node_retained_wal_bytes", "The WAL that the fullest of reshard's slots keeps");
  for (const { name: node, retainedWal } of nodes) {
    up({ node }, retainedWal === null ? 0 : 1);
    if (retainedWal !== null) wal({ node }, retainedWal);
  }
  const placed = gauges.define("node_shards", "Shards that the map gives the node");
  const unowned = gauges.define("shards_unowned", "Shards that no node owns, though the map's node answers");
  const contested = gauges.define("shards_contested", "Shards that several nodes own");
  const unreachable = gauges.define("shards_unreachable", "Shards whose node does not answer");
  for (const { name: keyspace, ...counts } of keyspaces) {
    for (const { node, shards } of counts.placed) placed({ keyspace, node }, shards);
    unreachable({ keyspace }, counts.unreachable);
    if (counts.unowned !== undefined) unowned({ keyspace }, counts.unowned);
    if (counts.contested !== undefined) contested({ keyspace }, counts.contested);
  }
}

async function describeSkew(gauges: Gauges, keyspaces: string[], control: Control): Promise<void> {
  const size = gauges.define("node_data_bytes", "The size of the node's shards when they were last measured");
  const skew = gauges.define("keyspace_skew", "How many times its share the fullest node had then");
  const nodes = await control.nodes.list();
  const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
  for (const keyspace of keyspaces) {
    const stored = await control.stats.latest(keyspace);
    if (!stored) continue;
    const stats = showStats(keyspace, stored, nodes, reserved);
    for (const [measure, times] of Object.entries(stats.skew)) skew({ keyspace, measure }, times);
    for (const { name: node, shards, bytes } of stats.nodes)
      if (shards > 0) size({ keyspace, node }, Number(bytes));
  }
}

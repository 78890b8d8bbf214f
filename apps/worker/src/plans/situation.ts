import type { Placing } from "@reshard/contract";
import type { Control, Measurement, Node, Reservation } from "@reshard/control";
import { readDatabaseBytes } from "@reshard/layouts";
import { onNode } from "@reshard/node";
import {
  type Measure,
  type PlanningNode,
  type PlanningShard,
  regionOf,
  type ShardMap,
} from "@reshard/shardmap";
import { loadOf, noFigures, sum } from "@reshard/units";
import pMap from "p-map";
import { measure, refreshStats } from "../stats.ts";

export type WeighedShard = PlanningShard & {
  rows: number;
  /** A merge makes it part of another. */
  absorbed?: boolean;
};

/** The fleet as a plan finds it. */
export interface Situation {
  map: ShardMap;
  fleet: Node[];
  reservations: Reservation[];
  measurement: Measurement;
  shards: WeighedShard[];
  /** The keyspace has unfinished moves. */
  hasMoves: boolean;
}

const FRESH_MS = 30_000;
const WATCH_MS = 3000;

async function statsFor(control: Control, keyspace: string, by: Measure) {
  const stats =
    (await control.stats.recent(keyspace, by === "bytes" ? 0 : FRESH_MS)) ??
    (await refreshStats(control, keyspace));
  const isSpoiled = by === "load" && stats.measurement.shards.some(({ rates }) => rates !== "current");
  return isSpoiled ? measure(control, keyspace, { watchMs: WATCH_MS }) : stats;
}

export async function readSituation(
  control: Control,
  keyspace: string,
  by: Measure = "count",
): Promise<Situation> {
  const { measurement } = await statsFor(control, keyspace, by);
  const moves = await control.moves.unfinished(keyspace);
  const moving = new Set(moves.flatMap(({ shards }) => shards.map(({ id }) => id)));
  const map = await control.keyspaces.map(keyspace);
  if ((map.generation ?? 1) !== measurement.generation) return readSituation(control, keyspace, by);
  const shards = map.shards.map(({ id, node }): WeighedShard => {
    const figures = measurement.shards[id] ?? noFigures();
    const { bytes, rows } = figures;
    const must = moving.has(id) ? "stay" : undefined;
    return { id, node, bytes, rows, load: loadOf(figures), region: regionOf(map.routing, id), must };
  });
  const [fleet, reservations] = [await control.nodes.list(), await control.plans.reservations.list()];
  return { map, fleet, reservations, measurement, shards, hasMoves: moves.length > 0 };
}

/** The nodes with their limits. A capacity in bytes is for the whole database, so all else in it is taken off. */
export async function planningNodes(
  control: Pick<Control, "nodes">,
  { fleet, reservations, shards }: Situation,
  { nodes: chosen, capacity, headroom }: Pick<Placing, "nodes" | "capacity" | "headroom">,
): Promise<PlanningNode[]> {
  for (const name of [...(chosen ?? []), ...Object.keys(capacity)]) {
    if (!fleet.some((node) => node.name === name)) await control.nodes.get(name);
  }
  const capacities = new Map(Object.entries(capacity));
  const byNode = Map.groupBy(shards, ({ node }) => node);
  async function limitOf({ name, capacity: usual }: Node) {
    const given = capacities.get(name);
    const [bytes, load] = [Number(given?.bytes ?? usual) || undefined, given?.load];
    if (!bytes && !load) return undefined;
    const own = sum(byNode.get(name) ?? [], (shard) => shard.bytes);
    const other = bytes
      ? Math.max(0, (await onNode(await control.nodes.address(name), readDatabaseBytes)) - own)
      : 0;
    return { bytes: bytes && bytes / (1 + headroom) - other, load: load && load / (1 + headroom) };
  }
  const isClosed = (name: string) =>
    reservations.some(({ node }) => node === name) || chosen?.includes(name) === false;
  return pMap(fleet, async (node) => ({ ...node, closed: isClosed(node.name), limit: await limitOf(node) }), {
    concurrency: 16,
  });
}

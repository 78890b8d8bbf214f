import { setTimeout as sleep } from "node:timers/promises";
import type { Nodes, Stats } from "@reshard/control";
import { type Control, type ShardFigures, type StoredStats, sharing } from "@reshard/control";
import { GENTLY, layoutOf, type Reading } from "@reshard/layouts";
import { messageOf, withClient } from "@reshard/postgres";
import { type ShardMap, traitsOf } from "@reshard/shardmap";
import { type Baseline, loadOf, noFigures, type TenantFigures } from "@reshard/units";
import pMap from "p-map";

/** A busy session reports its counts once a second. */
const LEAST_WINDOW_MS = 2000;
const LONGEST_WINDOW_MS = 30 * 60_000;
const NODES_AT_ONCE = 64;
const NODE_TIMEOUT_MS = 60_000;
const TOP_TENANTS = 20;

interface Window {
  baselines: Baseline[];
  /** How long to watch a node that has no baseline. */
  watchMs: number;
  signal: AbortSignal | undefined;
}

async function readNode(nodes: Nodes, map: ShardMap, node: string, shards: number[], window: Window) {
  const timeout = AbortSignal.timeout(NODE_TIMEOUT_MS + window.watchMs);
  const signal = window.signal ? AbortSignal.any([window.signal, timeout]) : timeout;
  return withClient(
    await nodes.address(node),
    async (client): Promise<Reading> => {
      const probe = await layoutOf(map.keyspace, map).probe(client, node, shards);
      const stored = window.baselines.find((baseline) => baseline.node === node);
      const since = stored ?? (await probe.baseline());
      if (!stored) await sleep(window.watchMs, undefined, { signal });
      const reading = await probe.read(since);
      return {
        ...reading,
        tenants: [...new Set([...biggest(reading.tenants), ...busiest(reading.tenants)])],
      };
    },
    { applicationName: "reshard stats", setup: GENTLY, signal },
  ).catch((error) => ({ node, message: messageOf(error) }));
}

const top = (amount: (tenant: TenantFigures) => number) => (tenants: TenantFigures[]) =>
  tenants
    .filter((tenant) => amount(tenant) > 0)
    .sort((a, b) => amount(b) - amount(a))
    .slice(0, TOP_TENANTS);
const [biggest, busiest] = [top(({ bytes }) => bytes), top(loadOf)];

/** A move's copy, checksums and cleanup count as reads and writes, and in shared tables they do so for all of a node's shards. */
async function findDisturbed(stats: Stats, map: ShardMap, withinMs: number): Promise<Set<number>> {
  const moves = await stats.disturbances(map.keyspace, withinMs);
  if (!traitsOf(map.layout).sharesTables)
    return new Set(moves.flatMap(({ shards }) => shards.map(({ id }) => id)));
  const nodes = new Set(moves.flatMap(({ from, to }) => [from, to]));
  return new Set(map.shards.filter(({ node }) => nodes.has(node)).map(({ id }) => id));
}

/** Measures and stores. Rates are those since the last measurement, unless `watchMs` asks for a window from now. */
export async function measure(
  control: Control,
  keyspace: string,
  { watchMs, signal }: { watchMs?: number | undefined; signal?: AbortSignal } = {},
): Promise<StoredStats> {
  const started = performance.now();
  const [map, last] = await Promise.all([control.keyspaces.map(keyspace), control.stats.latest(keyspace)]);
  const { version, generation = 1 } = map;
  const since =
    !watchMs && last && last.ageMs >= LEAST_WINDOW_MS && last.ageMs <= LONGEST_WINDOW_MS ? last : undefined;
  const window = { baselines: since?.baselines ?? [], watchMs: watchMs ?? LEAST_WINDOW_MS, signal };
  const outcomes = await pMap(
    Map.groupBy(map.shards, ({ node }) => node),
    ([node, shards]) =>
      readNode(
        control.nodes,
        map,
        node,
        shards.map(({ id }) => id),
        window,
      ),
    { concurrency: NODES_AT_ONCE },
  );
  signal?.throwIfAborted();

  const readings = outcomes.filter((outcome) => "shards" in outcome);
  const current = new Map(readings.flatMap(({ shards }) => shards.map((shard) => [shard.id, shard])));
  const earlier = last?.measurement.generation === generation ? last.measurement : undefined;
  const disturbed = await findDisturbed(
    control.stats,
    map,
    Math.ceil((since?.ageMs ?? 0) + performance.now() - started),
  );
  const shards = map.shards.map(({ id, node }): ShardFigures => {
    const [now, before] = [current.get(id), earlier?.shards[id]];
    const { bytes, rows } = now ?? before ?? noFigures();
    const isSound = now?.rated && !disturbed.has(id);
    const known = before?.rates === "unknown" ? undefined : before;
    const { reads, writes } = (isSound ? now : known) ?? noFigures();
    return {
      id,
      node,
      bytes,
      rows,
      reads,
      writes,
      rates: isSound ? "current" : known ? "earlier" : "unknown",
    };
  });

  const isCurrent = ({ shard }: TenantFigures) => shards[shard]?.rates === "current";
  const standing = (earlier?.busiest ?? []).filter((tenant) => !isCurrent(tenant));
  const rated = (tenant: TenantFigures) => {
    const { reads, writes } = isCurrent(tenant)
      ? tenant
      : (standing.find(({ key }) => key === tenant.key) ?? noFigures());
    return { ...tenant, reads, writes };
  };
  const tenants = readings.flatMap((reading) => reading.tenants);
  const measurement = {
    layout: map.layout.kind,
    version,
    generation,
    windowSeconds: Math.max(0, ...readings.map(({ seconds }) => seconds)),
    shards,
    biggest: biggest(tenants).map(rated),
    busiest: busiest([...tenants.filter(isCurrent), ...standing]),
    faults: outcomes.filter((outcome) => "message" in outcome),
  };
  return control.stats.save(
    keyspace,
    measurement,
    readings.map(({ baseline }) => baseline),
  );
}

const share = sharing<StoredStats>();

/** Measures, or joins a caller in this process that is doing so for the same map. */
export async function refreshStats(control: Control, keyspace: string): Promise<StoredStats> {
  const { version } = await control.keyspaces.get(keyspace);
  return share(`${keyspace} ${version}`, () => measure(control, keyspace));
}

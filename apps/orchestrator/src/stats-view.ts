import type { ShardStats, StatsView } from "@reshard/contract";
import type { Node, ShardFigures, StoredStats } from "@reshard/control";
import { type Layout, skewOf } from "@reshard/shardmap";
import { type Figures, loadOf, rounded, sumOf, type TenantFigures, whole } from "@reshard/units";

const ACCURACY: Record<Layout["kind"], StatsView["accuracy"]> = {
  schemas: {
    bytes: "measured",
    rows: "estimated",
    reads: "measured",
    writes: "measured",
    tenants: "unknown",
  },
  rows: {
    bytes: "estimated",
    rows: "estimated",
    reads: "assumed",
    writes: "estimated",
    tenants: "estimated",
  },
};

const HOT = { times: 3, leastLoad: 1, most: 20 };

const showFigures = (figures: Figures) => ({
  bytes: whole(figures.bytes),
  rows: whole(figures.rows),
  readsPerSecond: rounded(figures.reads),
  writesPerSecond: rounded(figures.writes),
  load: rounded(loadOf(figures)),
});

export const showShard = ({ id, node, rates, ...figures }: ShardFigures): ShardStats => ({
  id,
  node,
  ...showFigures(figures),
  rates,
});

const showTenant = ({ key, shard, ...figures }: TenantFigures) => ({ key, shard, ...showFigures(figures) });

/** Those with several times the average load of the others. */
function findHot(shards: ShardFigures[]): ShardFigures[] {
  const total = loadOf(sumOf(shards));
  const isHot = (load: number) =>
    load >= HOT.leastLoad && load * (shards.length - 1) > HOT.times * (total - load);
  return shards
    .filter((shard) => isHot(loadOf(shard)))
    .sort((a, b) => loadOf(b) - loadOf(a))
    .slice(0, HOT.most);
}

export function showStats(
  keyspace: string,
  { measuredAt, measurement }: StoredStats,
  fleet: Node[],
  reserved: Set<string>,
): StatsView {
  const { layout, version, shards, faults } = measurement;
  const byNode = Map.groupBy(shards, ({ node }) => node);
  const nodes = fleet.map(({ name, weight }) => {
    const own = byNode.get(name) ?? [];
    const fault = faults.find(({ node }) => node === name)?.message ?? null;
    return {
      name,
      weight,
      reserved: reserved.has(name),
      shards: own.length,
      ...showFigures(sumOf(own)),
      fault,
    };
  });
  const skew = (field: "shards" | "bytes" | "load") =>
    rounded(
      skewOf(nodes.map((node) => ({ amount: Number(node[field]), weight: node.reserved ? 0 : node.weight }))),
    );
  return {
    keyspace,
    version,
    measuredAt: measuredAt.toISOString(),
    windowSeconds: rounded(measurement.windowSeconds),
    accuracy: ACCURACY[layout],
    total: { shards: shards.length, ...showFigures(sumOf(shards)) },
    nodes,
    skew: { count: skew("shards"), bytes: skew("bytes"), load: skew("load") },
    hotShards: findHot(shards).map(showShard),
    tenants: { biggest: measurement.biggest.map(showTenant), busiest: measurement.busiest.map(showTenant) },
  };
}

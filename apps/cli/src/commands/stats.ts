import type { ShardStats, StatsView } from "@reshard/contract";
import { count, duration, size } from "@reshard/units";
import { type Command, Option } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client } from "../client.ts";
import { load } from "../describe/plan.ts";
import { wholeNumber } from "../options.ts";
import { section, table, tableIfAny } from "../print.ts";

type Figures = Omit<StatsView["total"], "shards">;

const FIGURES = ["SIZE", "ROWS", "READS/S", "WRITES/S", "LOAD"];
const cells = (figures: Figures) => [
  size(figures.bytes),
  count(figures.rows),
  ...[figures.readsPerSecond, figures.writesPerSecond, figures.load].map(load),
];

const describeShards = (shards: ShardStats[]) =>
  table([
    ["SHARD", "NODE", ...FIGURES, "RATES"],
    ...shards.map((shard) => [shard.id, shard.node, ...cells(shard), shard.rates]),
  ]);

const describeTenants = (tenants: StatsView["tenants"]["biggest"]) =>
  tableIfAny(
    ["KEY", "SHARD", ...FIGURES],
    tenants.map((tenant) => [tenant.key, tenant.shard, ...cells(tenant)]),
  );

function describeStats({
  keyspace,
  measuredAt,
  windowSeconds,
  nodes,
  total,
  skew,
  ...stats
}: StatsView): string[] {
  const accuracy = Object.entries(stats.accuracy).map(([figure, how]) => `${figure} ${how}`);
  return [
    `${keyspace} at ${measuredAt}, with rates over ${duration(windowSeconds)} (${accuracy.join(", ")})`,
    "",
    ...table([
      ["NODE", "SHARDS", ...FIGURES],
      ...nodes.map((node) => [node.name, node.shards, ...cells(node)]),
      ["(all)", total.shards, ...cells(total)],
    ]),
    ...nodes.flatMap(({ name, fault }) => (fault ? `${name} was not measured: ${fault}` : [])),
    "",
    `Skew: ${skew.count} by count, ${skew.bytes} by bytes, ${skew.load} by load`,
    ...section("Hot shards", stats.hotShards.length > 0 ? describeShards(stats.hotShards) : []),
    ...section("Biggest tenants", describeTenants(stats.tenants.biggest)),
    ...section("Busiest tenants", describeTenants(stats.tenants.busiest)),
  ];
}

export function addStatsCommands(program: Command): void {
  const stats = program
    .command("stats <keyspace>")
    .description("sizes and rates of nodes, shards and tenants");
  const ofShards = (flags: string, description: string) =>
    new Option(flags, description).implies({ shards: true });
  paged(stats)
    .option("--seconds <count>", "measure now, watching for this long", wholeNumber)
    .option("--max-age <seconds>", "measure again if the figures are older (default 600)", wholeNumber)
    .option("--shards", "list every shard")
    .addOption(ofShards("--node <name>", "only this node's shards"))
    .addOption(ofShards("--sort <figure>", "id (the default), bytes, rows, reads, writes or load"))
    .action(async (name, { seconds, shards, ...query }) => {
      const fresh =
        seconds === undefined
          ? undefined
          : await api("POST /keyspaces/:name/stats", { name, body: { seconds } });
      if (shards || query.limit !== undefined || query.offset !== undefined)
        return answerPage(
          stats,
          client().page("GET /keyspaces/:name/stats/shards", { name, query }),
          describeShards,
        );
      return answer(stats, fresh ?? api("GET /keyspaces/:name/stats", { name, query }), describeStats);
    });
}

import type { AnswerOf, Creation, KeyspaceView, ReferenceView, Rehearsal } from "@reshard/contract";
import { describeRouting, type Layout, type ShardMap, shardCount } from "@reshard/shardmap";
import { count, counted, ranges, size } from "@reshard/units";
import { findingLines, table, tableIfAny, tableOf, warningLines } from "../print.ts";

function describeLayout(layout: Layout): string {
  switch (layout.kind) {
    case "schemas": {
      const { pattern, names = [] } = layout;
      return `schemas ${pattern ?? names.slice(0, 3).join(",") + (names.length > 3 ? ",…" : "")}`;
    }
    case "rows":
      return `rows of ${counted(Object.keys(layout.tables).length, "table")}, home ${layout.home}`;
  }
}

export const describeKeyspaces = tableOf<KeyspaceView>({
  NAME: "name",
  SHARDS: ({ routing }) => shardCount(routing),
  ROUTING: ({ routing }) => describeRouting(routing),
  LAYOUT: ({ layout }) => describeLayout(layout),
  VERSION: "version",
  DESCRIPTION: "description",
});

export const describeReferences = tableOf<ReferenceView>({
  NODE: "node",
  HOME: "home",
  CURRENT: ({ current }) => (current ? "yes" : "no"),
  LAG: ({ lagBytes }) => lagBytes && size(lagBytes),
  NOTE: ({ error, waitingFor, ending }) =>
    error?.message ?? (waitingFor ? `waiting for ${waitingFor}` : ending ? "ending" : null),
});

const byNode = (shards: ShardMap["shards"]) =>
  [...Map.groupBy(shards, (shard) => shard.node)].map(([node, owned]) => [
    node,
    ranges(owned.map(({ id }) => id)),
  ]);

export const describeMap = ({ keyspace, version, shards }: ShardMap) => [
  `${keyspace}, version ${version}`,
  ...table([["NODE", "SHARDS"], ...byNode(shards)]),
];

export const describeHistory = tableOf<AnswerOf<"GET /keyspaces/:name/history">[number]>({
  VERSION: "version",
  AT: "at",
  REASON: "reason",
  SHARDS: ({ shards }) =>
    byNode(shards)
      .map(([node, ids]) => `${ids} on ${node}`)
      .join("; "),
});

const placementLines = (placement: Record<string, number[]>) =>
  tableIfAny(
    ["NODE", "SHARDS"],
    Object.entries(placement).map(([node, shards]) => [node, ranges(shards)]),
  );

export const describeRehearsal = ({ placement, blocks, findings, warnings }: Rehearsal) => [
  ...placementLines(placement),
  ...tableIfAny(
    ["SEQUENCE", "NODE", "FROM", "TO"],
    blocks.map(({ sequence, node, min, max }) => [sequence, node, count(min), count(max)]),
  ),
  ...warningLines(warnings),
  findings.length ? "The keyspace would be refused:" : "Nothing stands in the way.",
  ...findingLines(findings),
];

export const describeCreation = ({ name, created, placement }: Creation) => [
  ...placementLines(placement),
  created ? `created keyspace ${name}` : "Nothing was made, and the SQL was not run.",
];

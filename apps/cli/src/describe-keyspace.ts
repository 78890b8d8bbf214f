import type { Creation, ReferenceView, Rehearsal } from "@reshard/contract";
import type { Keyspace, Placement } from "@reshard/control";
import { describeRouting, type Layout, type ShardMap, shardCount } from "@reshard/shardmap";
import { count, counted, ranges, size } from "@reshard/units";
import { findingLines, table, tableIfAny, warningLines } from "./print.ts";

type Version = { version: number; at: string; reason: string; shards: Placement[] };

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

export const describeKeyspaces = (keyspaces: Keyspace[]) =>
  table([
    ["NAME", "SHARDS", "ROUTING", "LAYOUT", "VERSION", "DESCRIPTION"],
    ...keyspaces.map(({ name, routing, layout, version, description }) => [
      name,
      shardCount(routing),
      describeRouting(routing),
      describeLayout(layout),
      version,
      description,
    ]),
  ]);

export const describeKeyspace = (one: Keyspace) => describeKeyspaces([one]);

export const describeReferences = (feeds: ReferenceView[]) =>
  table([
    ["NODE", "HOME", "CURRENT", "LAG", "NOTE"],
    ...feeds.map(({ node, home, current, ending, lagBytes, waitingFor, error }) => [
      node,
      home,
      current ? "yes" : "no",
      lagBytes && size(lagBytes),
      error?.message ?? (waitingFor ? `waiting for ${waitingFor}` : ending ? "ending" : null),
    ]),
  ]);

const byNode = (shards: Placement[]) =>
  [...Map.groupBy(shards, (shard) => shard.node)].map(([node, owned]) => [
    node,
    ranges(owned.map(({ id }) => id)),
  ]);

export const describeMap = ({ keyspace, version, shards }: ShardMap) => [
  `${keyspace}, version ${version}`,
  ...table([["NODE", "SHARDS"], ...byNode(shards)]),
];

export const describeHistory = (versions: Version[]) =>
  table([
    ["VERSION", "AT", "REASON", "SHARDS"],
    ...versions.map(({ version, at, reason, shards }) => [
      version,
      at,
      reason,
      byNode(shards)
        .map(([node, ids]) => `${ids} on ${node}`)
        .join("; "),
    ]),
  ]);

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

import type { PlanSummary } from "@reshard/contract";
import { size } from "@reshard/units";
import { usePlans } from "../api.ts";
import { State } from "../parts/basics.tsx";
import { Listing } from "../parts/listing.tsx";
import type { Column } from "../parts/table.tsx";
import { timeText } from "../parts/text.ts";

const GOALS: Record<PlanSummary["goal"], string> = {
  rebalance: "Rebalance",
  drain: "Drain a node of",
  isolate: "Isolate a tenant of",
  split: "Split shards of",
  merge: "Merge shards of",
  moves: "Move shards of",
};

export const planTitle = ({ goal, keyspace }: PlanSummary): string => `${GOALS[goal]} ${keyspace}`;

const COLUMNS: Column<PlanSummary>[] = [
  { head: "Plan", cell: (plan) => <a href={`#/plans/${plan.id}`}>{planTitle(plan)}</a> },
  { head: "State", cell: ({ state }) => <State state={state} /> },
  { head: "Made by", cell: ({ origin }) => origin },
  { head: "Switched", class: "number", cell: ({ progress }) => `${progress.switched} of ${progress.moves}` },
  { head: "Size", class: "number", cell: ({ estimate }) => size(estimate.bytes) },
  { head: "Made", class: "number", cell: ({ createdAt }) => timeText(createdAt) },
];

export const PlanList = () => (
  <Listing title="Plans" useRows={usePlans} columns={COLUMNS}>
    No plans. Make one with <code>reshard plan rebalance</code>, and review it here.
  </Listing>
);

import type { Layout } from "@reshard/shardmap";
import type { Baseline, Figures, TenantFigures } from "@reshard/units";
import { boolean, primaryKey } from "drizzle-orm/pg-core";
import { control, json, time } from "./columns.ts";
import { keyspace } from "./fleet.ts";

/** The latest measurement of each keyspace. */
export const stats = control.table(
  "stats",
  {
    keyspace: keyspace(),
    measuredAt: time("measured_at"),
    measurement: json<Measurement>("measurement"),
    baselines: json<Baseline[]>("baselines"),
  },
  (table) => [primaryKey({ columns: [table.keyspace] })],
);

export type SurveySample = [
  gauge:
    | `node_${"up" | "retained_wal_bytes" | "shards"}`
    | `shards_${"unowned" | "contested" | "unreachable"}`
    | "survey_timestamp_seconds",
  labels: Record<string, string>,
  value: number,
];

/** The latest reading of the nodes for /metrics. It has at most one row, and is UNLOGGED. */
export const survey = control.table("survey", {
  single: boolean("single").primaryKey().default(true),
  /** When /metrics was last scraped. */
  wantedAt: time("wanted_at").notNull(),
  surveyedAt: time("surveyed_at"),
  figures: json<SurveySample[]>("figures"),
});

export interface ShardFigures extends Figures {
  id: number;
  node: string;
  /** `earlier`: a move, a reset or a fault spoiled this window, so the last good rates stand. */
  rates: "current" | "earlier" | "unknown";
}

export interface Measurement {
  layout: Layout["kind"];
  version: number;
  generation: number;
  windowSeconds: number;
  /** In the order of the shards. */
  shards: ShardFigures[];
  biggest: TenantFigures[];
  busiest: TenantFigures[];
  faults: { node: string; message: string }[];
}

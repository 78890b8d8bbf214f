import type { Baseline } from "@reshard/units";
import { primaryKey } from "drizzle-orm/pg-core";
import type { Measurement } from "../stats/figures.ts";
import { control, json, time } from "./columns.ts";
import { keyspace } from "./keyspaces.ts";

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

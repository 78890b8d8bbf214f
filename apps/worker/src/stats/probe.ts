import type { Baseline, Figures, TenantFigures } from "@reshard/units";

/** What one node says of the shards that it owns. */
export interface Reading {
  shards: (Figures & { id: number; rated: boolean })[];
  tenants: TenantFigures[];
  seconds: number;
  /** For the next reading. */
  baseline: Baseline;
}

/** How a layout is measured, on one connection to one node. */
export interface Probe {
  baseline(): Promise<Baseline>;
  read(since: Baseline): Promise<Reading>;
}

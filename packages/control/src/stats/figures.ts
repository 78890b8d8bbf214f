import type { Layout } from "@reshard/shardmap";
import type { Figures, TenantFigures } from "@reshard/units";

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

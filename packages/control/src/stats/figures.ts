/** What is kept of a measurement. All figures are plain numbers here; the API rounds them. */
export interface Figures {
  bytes: number;
  rows: number;
  /** Rows a second. */
  reads: number;
  writes: number;
}

export interface ShardFigures extends Figures {
  id: number;
  node: string;
  /** `earlier`: a move, a reset or a fault spoiled this window, so the last good rates stand. */
  rates: "current" | "earlier" | "unknown";
}

export interface TenantFigures extends Figures {
  key: string;
  shard: number;
}

export interface Measurement {
  layout: "schemas" | "rows";
  version: number;
  generation: number;
  windowSeconds: number;
  /** In the order of the shards. */
  shards: ShardFigures[];
  biggest: TenantFigures[];
  busiest: TenantFigures[];
  faults: { node: string; message: string }[];
}

/** A node's counters at one instant, from which the next measurement's rates are taken. */
export interface Baseline {
  node: string;
  /** Seconds, by the node's clock. */
  at: number;
  /** Changes when the counters start again from zero. */
  era: string;
  /** The oldest transaction that had not begun. */
  xid: string;
  /** For each schema or table. */
  counters: [oid: number, reads: number, writes: number][];
}

import type { MovingShard } from "@reshard/node";
import type { NodeAddress, Queryable, Table } from "@reshard/postgres";
import type { Finding, Layout, Routing } from "@reshard/shardmap";

export interface MoveRequest {
  source: NodeAddress;
  target: NodeAddress;
  keyspace: string;
  layout: Layout;
  routing: Routing;
  shards: MovingShard[];
  acknowledge: string[];
  publications?: string[] | undefined;
  ignoreStandbys?: string[] | undefined;
  maxBytesPerSecond?: string | null | undefined;
}

export interface Examination {
  request: MoveRequest;
  source: Queryable;
  target: Queryable;
  /** How long the checks that read rows may take. What they leave open, `verify` settles. */
  scanMs: number;
}

/** What a layout has to say of a move. */
export interface Survey {
  schemas: string[];
  /** Those whose rows travel. */
  tables: Table[];
  findings: Finding[];
  /** What the operator should know, though it does not stop the move. */
  warnings: Finding[];
  /** Where the move makes the tables, or null if the target has them. */
  builds: "in new schemas" | "in place" | null;
  /** About how much of the tables' rows travels. */
  share: number;
}

import type { Rehearsal } from "@reshard/contract";
import type { Placement } from "@reshard/control";
import type { Finding, Layout } from "@reshard/shardmap";

/** How a keyspace would be taken on. Nothing changes until `carryOut`, which takes back its work if it fails. */
export interface Adoption {
  layout: Layout;
  /** Of the routing, where the nodes have it on record. */
  generation?: number | undefined;
  placements: Placement[];
  blocks: Rehearsal["blocks"];
  warnings: Finding[];
  carryOut(): Promise<void>;
}

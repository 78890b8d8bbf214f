import type { Placement } from "@reshard/control";
import type { Finding, Layout } from "@reshard/shardmap";

/** The values of a sequence that a node will hand out. */
export interface BlockView {
  sequence: string;
  node: string;
  min: string;
  max: string;
}

/** How a keyspace would be taken on. Nothing changes until `carryOut`, which takes back its work if it fails. */
export interface Adoption {
  layout: Layout;
  /** Of the routing, where the nodes have it on record. */
  generation?: number | undefined;
  placements: Placement[];
  blocks: BlockView[];
  warnings: Finding[];
  carryOut(): Promise<void>;
}

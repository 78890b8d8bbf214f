import type { Move } from "@reshard/contract";
import type { Control, Placement } from "@reshard/control";
import { traitsOf } from "@reshard/shardmap";

/** What depends on a node, by the control database. */
export interface Use {
  shards: (Placement & { keyspace: string })[];
  moves: Pick<Move, "id" | "keyspace" | "shards">[];
  /** The keyspaces whose reference tables are written on it. */
  homeOf: string[];
}

export async function readUse(control: Pick<Control, "moves" | "keyspaces">, node: string): Promise<Use> {
  // Moves first: one that ends between the two reads has put its shards in the map by then.
  const moves = (await control.moves.unfinished())
    .filter(({ from, to }) => from === node || to === node)
    .map(({ id, keyspace, shards }) => ({ id, keyspace, shards }))
    .sort((a, b) => a.id.localeCompare(b.id));
  const maps = await control.keyspaces.maps();
  return {
    moves,
    homeOf: maps.flatMap(({ keyspace, layout }) => (traitsOf(layout).home === node ? keyspace : [])),
    shards: maps.flatMap(({ keyspace, shards }) =>
      shards.filter((shard) => shard.node === node).map((shard) => ({ ...shard, keyspace })),
    ),
  };
}

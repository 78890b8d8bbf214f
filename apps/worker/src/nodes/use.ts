import type { Move } from "@reshard/contract";
import type { Control, Placement } from "@reshard/control";
import { readOwnership, withoutUpgrade } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

export interface Use {
  shards: (Placement & { keyspace: string })[];
  moves: Pick<Move, "id" | "keyspace" | "shards">[];
  /** The keyspaces whose reference tables are written on it. */
  homeOf: string[];
}

export async function readUse(control: Control, node: string): Promise<Use> {
  // Moves first: one that ends between the two reads has put its shards in the map by then.
  const moves = (await control.moves.unfinished())
    .filter(({ from, to }) => from === node || to === node)
    .map(({ id, keyspace, shards }) => ({ id, keyspace, shards }))
    .sort((a, b) => a.id.localeCompare(b.id));
  const maps = await control.keyspaces.maps();
  return {
    moves,
    homeOf: maps.flatMap(({ keyspace, layout }) =>
      layout.kind === "rows" && layout.home === node ? keyspace : [],
    ),
    shards: maps.flatMap(({ keyspace, shards }) =>
      shards.filter((shard) => shard.node === node).map((shard) => ({ ...shard, keyspace })),
    ),
  };
}

export function refuseInUse(node: string, { shards, moves: [move], homeOf }: Use): void {
  if (homeOf.length > 0) {
    throw new ReshardError(
      "node-in-use",
      `Node ${node} is the home of ${homeOf.join(", ")}`,
      "Drain it with `reshard plan drain`, or name another home with `reshard keyspace home`.",
    );
  }
  if (move)
    throw new ReshardError(
      "node-in-use",
      `Node ${node} is part of move ${move.id}`,
      "Finish or cancel that move first.",
    );
  if (shards.length === 0) return;
  const keyspaces = [...new Set(shards.map((shard) => shard.keyspace))].join(", ");
  throw new ReshardError(
    "node-in-use",
    `Node ${node} owns ${shards.length} shard(s) of ${keyspaces}`,
    "Move them to other nodes first.",
  );
}

/** A node's new URL must lead to the data that the node has now. */
export async function refuseStranger(node: NodeAddress, use: Use, sameIdentity: boolean): Promise<void> {
  const refusal = (why: string) =>
    new ReshardError(
      "different-database",
      `The new URL does not lead to node ${node.name}: ${why}`,
      "Give a URL of the same database or of its promoted standby. For a restored backup, add force.",
    );
  if (use.moves[0] && !sameIdentity)
    throw refusal(`it is not the database that move ${use.moves[0].id} works on`);
  const rows = new Map(
    (await withoutUpgrade(node, readOwnership)).map((row) => [`${row.keyspace}/${row.shard}`, row]),
  );
  const moving = new Set(use.moves.flatMap((move) => move.shards.map(({ id }) => `${move.keyspace}/${id}`)));
  for (const { keyspace, id, epoch } of use.shards) {
    const row = rows.get(`${keyspace}/${id}`);
    if (row?.owned && row.epoch === epoch) continue;
    // A node is ahead of the map between a commit point and its publication, and a standby may lack its opening.
    if (row && moving.has(`${keyspace}/${id}`)) continue;
    throw refusal(`it has no ownership row for shard ${id} of ${keyspace} at epoch ${epoch}`);
  }
}

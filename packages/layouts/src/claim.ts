import {
  findUnowned,
  lockCopiesSql,
  lockOwnership,
  type MovingShard,
  readUnownedCopies,
  recordOwner,
  withInstalled,
} from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { ReshardError, type ShardMap, traitsOf } from "@reshard/shardmap";
import { layoutOf } from "./layout-of.ts";

/**
 * Makes a node the owner of what it has of the shards, at their given epochs. With "rollback" it only finds out
 * whether it can.
 */
export function claimShards(
  client: Queryable,
  node: string,
  map: ShardMap,
  shards: MovingShard[],
  end: "commit" | "rollback",
): Promise<void> {
  const { keyspace } = map;
  const ids = shards.map(({ id }) => id);
  const claim = async () => {
    await client.query("set local lock_timeout = '5s'");
    // Whatever empties a copy holds its move's attempt row, so what is read after this lock stays true.
    await client.query(lockCopiesSql(keyspace, ids));
    const claimed = new Set(ids);
    const copies = (await readUnownedCopies(client, keyspace)).filter((copy) =>
      copy.shards.some((id) => claimed.has(id)),
    );
    for (const copy of copies) {
      if (!copy.complete)
        throw new ReshardError(
          "nothing-to-claim",
          `Node ${node} has only an unfinished copy from move ${copy.move}.`,
        );
      if (copy.shards.every((id) => claimed.has(id))) continue;
      const message = `Node ${node} keeps shards ${copy.shards.join(", ")} as one copy from move ${copy.move}.`;
      throw new ReshardError("invalid-request", message, "Claim them together.");
    }
    const moves = copies.map(({ move }) => move);
    await layoutOf(keyspace, map).recovery.claim(client, {
      node,
      shards,
      moves,
      isRehearsal: end === "rollback",
    });
    const named = shards.map((shard) => ({ ...shard, schema: traitsOf(map.layout).schemaOf(shard.id) }));
    await recordOwner(client, keyspace, named, { owner: node, owned: true });
    if ((await findUnowned(client, keyspace, shards)).length > 0) {
      const message = `The shards changed hands while ${node} was claiming them.`;
      throw new ReshardError("shard-has-owner", message);
    }
  };
  return withInstalled(client, claim, end);
}

/**
 * Records the coming owner on a node that does not own the shards, so that no unfinished cutover can enable writes
 * there. False if one just has.
 */
export function concedeShards(
  client: Queryable,
  keyspace: string,
  shards: MovingShard[],
  owner: string,
): Promise<boolean> {
  return withInstalled(client, async () => {
    const owned = await lockOwnership(
      client,
      keyspace,
      shards.map(({ id }) => id),
      "update",
    );
    if (!owned) await recordOwner(client, keyspace, shards, { owner, owned: false });
    return !owned;
  });
}

import { checkNewTables, fromItem, isAmong, isRoot, isSharded, readSharding } from "@reshard/layouts";
import { borrowOrigin, readMembership, resetOrigin } from "@reshard/node";
import { BECOME_MOVER, type Queryable, rows } from "@reshard/postgres";
import { ReshardError, refuse } from "@reshard/shardmap";

export interface Copy {
  move: string;
  shards: number[];
}

/** The shards whose rows a move keeps on this node while another node owns them. */
export function findCopies(client: Queryable, keyspace: string): Promise<Copy[]> {
  return rows(
    client,
    `select move, array_agg(shard) as shards from reshard.copies join reshard.ownership using (keyspace, shard)
     where keyspace = $1 and not owned group by move`,
    [keyspace],
  );
}

/** The errors that a copy's rows can cause: the fence's, a constraint's, and those of values that are out of date. */
export const standsInTheWay = (state: string | undefined): boolean => /^(RS001|2[123]|P0)/.test(state ?? "");

/** Deletes a copy's rows, and has the move's next attempt copy them again. The attempt before must be shut out. */
export async function evictCopy(
  client: Queryable,
  node: string,
  keyspace: string,
  move: string,
): Promise<void> {
  // Only the node can say, and only now, which rows these are: since the run began, the shards may have been renumbered.
  const shards = (await findCopies(client, keyspace)).find((copy) => copy.move === move)?.shards;
  const member = await readMembership(client, keyspace);
  if (!shards || !member)
    throw new ReshardError("ownership-mismatch", `move ${move} no longer has a copy here.`, "Run it again.");
  const sharding = await readSharding(client, member.keyspace);
  refuse(await checkNewTables(client, node, keyspace, move));
  // Decoding filters each change by its own origin, so a feed can skip the deletes and still get the migration.
  const marked = await borrowOrigin(client, move);
  await client.query(BECOME_MOVER);
  // Followers go first, as they are found through their parents.
  for (const table of sharding.tables
    .filter(isRoot)
    .filter(isSharded)
    .sort((a, b) => b.depth - a.depth)) {
    await client.query(
      `delete from ${fromItem(table)} t where ${isAmong(sharding.keyspace.routing, shards, table)}`,
    );
  }
  await client.query(
    `with objects as (update reshard.objects set version = 'distrusted' where move = $1 and version is not null),
          streams as (update reshard.streams set built_for = null where move = $1),
          chunks as (delete from reshard.chunks where move = $1)
     delete from reshard.proofs where move = $1`,
    [move],
  );
  await client.query("reset session_replication_role; reset reshard.mover");
  if (marked) await resetOrigin(client);
}

import { ReshardError } from "@reshard/shardmap";

/** The shard that a request names. */
export function shardNumbered<Shard>(keyspace: string, shards: Shard[], id: number): Shard {
  const shard = shards[id];
  if (shard) return shard;
  const hint = `Its shards are 0 to ${shards.length - 1}.`;
  throw new ReshardError("unknown-shard", `Keyspace ${keyspace} has no shard ${id}`, hint);
}

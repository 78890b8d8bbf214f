import { ReshardError } from "../error.ts";
import type { ShardMap } from "../map.ts";
import { checkOrigin, createGenerator, ID_EPOCH, type IdOptions, invalidId, split } from "./clock.ts";

export const SHARDED_BITS = { origin: 13n, counter: 10n };

/** 41 bits of milliseconds, 13 of shard and 10 of counter. A shard may have only one generator at a time. */
export function createShardedIds({ shard, ...options }: IdOptions & { shard: number }): () => bigint {
  checkOrigin("shard", shard, SHARDED_BITS);
  return createGenerator(shard, SHARDED_BITS, options);
}

export function readShardedId(id: bigint | string, { epoch = ID_EPOCH } = {}) {
  const { ms, origin, counter } = split(id, SHARDED_BITS);
  return { time: new Date(epoch + Number(ms)), shard: Number(origin), counter: Number(counter) };
}

/** The shard of an ID's row. `madeUnder` is the generation of the rule under which all such IDs were made. */
export function shardOfId(map: ShardMap, id: bigint | string, madeUnder = 1): number {
  const { shard } = readShardedId(id);
  const { keyspace, generation = 1 } = map;
  if (generation !== madeUnder) {
    throw new ReshardError(
      "rule-changed",
      `The routing rule of ${keyspace} is at generation ${generation}, and IDs hold shard numbers of generation ${madeUnder}`,
      "The row may be in a shard of another number now, so route by its key.",
    );
  }
  if (shard < map.shards.length) return shard;
  throw invalidId(
    `ID ${id} names shard ${shard}, which ${keyspace} does not have`,
    "Check where the ID came from.",
  );
}

const SNOWFLAKE_BITS = { origin: 10n, counter: 12n };

/** 41 bits of milliseconds, 10 of worker and 12 of counter. No two running generators may share a worker. */
export function createSnowflake({ worker, ...options }: IdOptions & { worker: number }): () => bigint {
  checkOrigin("worker", worker, SNOWFLAKE_BITS);
  return createGenerator(worker, SNOWFLAKE_BITS, options);
}

export function readSnowflake(id: bigint | string, { epoch = ID_EPOCH } = {}) {
  const { ms, origin, counter } = split(id, SNOWFLAKE_BITS);
  return { time: new Date(epoch + Number(ms)), worker: Number(origin), counter: Number(counter) };
}

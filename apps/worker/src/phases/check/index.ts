import { findObstacles, withClient } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";

/** Repeats the request's checks, as time has passed and this worker has its own pg_dump. Touches nothing. */
export async function check({ move, giver, taker, shards, signal }: Leg): Promise<void> {
  if (move.phase !== "check") return;
  const { keyspace, options } = move;
  const request = {
    source: giver.address,
    target: taker.address,
    keyspace,
    shards,
    acknowledge: options.acknowledge,
  };
  const bounded = { signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) };
  refuse(
    await withClient(
      giver.address,
      (source) => withClient(taker.address, (target) => findObstacles(request, source, target), bounded),
      bounded,
    ),
  );
}

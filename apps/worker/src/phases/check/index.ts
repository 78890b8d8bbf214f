import { surveyMove, withClient } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";

/** Repeats the request's checks, as time has passed and this worker has its own pg_dump. Touches nothing. */
export async function check({ attempt, move, giver, taker, shards, signal }: Leg): Promise<void> {
  if (move.phase !== "check") return;
  const { name: keyspace, layout, routing } = attempt.keyspace;
  const { acknowledge } = move.options;
  const request = {
    source: giver.address,
    target: taker.address,
    keyspace,
    layout,
    routing,
    shards,
    acknowledge,
  };
  const bounded = { signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) };
  // The checks that read rows come again where they count, in `prepare` and `cutover`.
  const { findings } = await withClient(
    giver.address,
    (source) =>
      withClient(taker.address, (target) => surveyMove({ request, source, target, scanMs: 0 }), bounded),
    bounded,
  );
  refuse(findings);
}

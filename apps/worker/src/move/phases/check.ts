import { surveyMove } from "@reshard/layouts";
import { withClient } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../stream.ts";

/** A move that starts this soon after it was requested relies on the checks of the request. */
const FRESH_MS = 2000;

/** Repeats the request's checks if the move has had to wait. Touches nothing. */
export async function check({ attempt, move, source, target, shards, signal }: MoveStream): Promise<void> {
  if (move.phase !== "check") return;
  if (Date.now() - Number(move.createdAt) < FRESH_MS && move.attempt === 1) return;
  const { name: keyspace, layout, routing } = attempt.keyspace;
  const { acknowledge, publications, ignoreStandbys } = move.options;
  const request = {
    source: source.address,
    target: target.address,
    keyspace,
    layout,
    routing,
    shards,
    acknowledge,
    publications,
    ignoreStandbys,
  };
  const bounded = { signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) };
  // scanMs: 0 skips the checks that read rows. `prepare` and `cutover` run those anyway.
  const { findings } = await withClient(
    source.address,
    (from) =>
      withClient(
        target.address,
        (to) => surveyMove({ move: request, source: from, target: to, scanMs: 0 }),
        bounded,
      ),
    bounded,
  );
  refuse(findings);
}

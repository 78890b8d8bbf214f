import { recheckMove } from "@reshard/layouts";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../stream.ts";

/** A move that starts this soon after it was requested relies on the checks of the request. */
const FRESH_MS = 2000;

/** Repeats the request's checks if the move has had to wait. Touches nothing. */
export async function check({ attempt, move, source, target, shards, signal }: MoveStream): Promise<void> {
  if (move.phase !== "check") return;
  if (Date.now() - Number(move.createdAt) < FRESH_MS && move.attempt === 1) return;
  const { name: keyspace, layout, routing } = attempt.keyspace;
  const nodes = { source: source.address, target: target.address };
  const checked = { ...move.options, ...nodes, keyspace, layout, routing, shards };
  // This skips the checks that read rows. `prepare` and `cutover` run those anyway.
  refuse(await recheckMove(checked, AbortSignal.any([signal, AbortSignal.timeout(60_000)])));
}

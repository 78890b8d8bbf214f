import { emitMarker, hasConfirmed, literal, moveNames, type Sharding, withClient } from "@reshard/postgres";
import type { Leg } from "../../runtime/leg.ts";
import { waitUntil } from "../../runtime/locks.ts";

const LOOK_WITHIN_MS = 10_000;

/** The shards' rows refer to the reference tables, so the taker must have all that their home has committed by now. */
export async function awaitReferences(
  { attempt, taker, signal }: Leg,
  { keyspace, tables }: Sharding,
): Promise<void> {
  const { name, layout } = keyspace;
  if (!layout.home || taker.name === layout.home || !tables.some((table) => table.class.kind === "reference"))
    return;
  const home = await attempt.addressOf(layout.home);
  const bounded = () => ({ signal: AbortSignal.any([signal, AbortSignal.timeout(LOOK_WITHIN_MS)]) });
  const marker = await withClient(home, emitMarker, bounded());
  await waitUntil(attempt, `the reference tables to reach ${taker.name}`, async () => {
    const [feed] = await taker.rows<{ move: string }>(
      `select move from reshard.streams where feeds = ${literal(name)} and built_for is not null`,
    );
    if (!feed) return false;
    const slot = moveNames(feed.move).stream("forward");
    return withClient(home, (client) => hasConfirmed(client, slot, marker), bounded());
  });
}

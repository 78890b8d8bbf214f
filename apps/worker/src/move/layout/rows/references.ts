import type { Sharding } from "@reshard/layouts";
import { emitMarker, hasConfirmed, moveNames } from "@reshard/node";
import { literal, withClient } from "@reshard/postgres";
import { waitUntil } from "@reshard/replication";
import type { MoveStream } from "../../stream.ts";

const LOOK_WITHIN_MS = 10_000;

/** The shards' rows refer to the reference tables, so the target must have all that their home has committed by now. */
export async function awaitReferences(
  { attempt, target, signal }: MoveStream,
  { keyspace, tables }: Sharding,
): Promise<void> {
  const { name, layout } = keyspace;
  if (
    !layout.home ||
    target.name === layout.home ||
    !tables.some((table) => table.class.kind === "reference")
  )
    return;
  const home = await attempt.addressOf(layout.home);
  const bounded = () => ({ signal: AbortSignal.any([signal, AbortSignal.timeout(LOOK_WITHIN_MS)]) });
  const marker = await withClient(home, emitMarker, bounded());
  await waitUntil(target, `the reference tables to reach ${target.name}`, async () => {
    const [feed] = await target.rows<{ move: string }>(
      `select move from reshard.streams where feeds = ${literal(name)} and built_for is not null`,
    );
    if (!feed) return false;
    const slot = moveNames(feed.move).stream("forward");
    return withClient(home, (client) => hasConfirmed(client, slot, marker), bounded());
  });
}

import { sleep } from "@reshard/replication";
import type { MoveStream } from "../../runtime/stream.ts";

const LOOK_EVERY_MS = 200;

/** Waits until nobody holds the keyspace's cutovers off, and says whether it had to. */
export async function outlastHolds({ attempt, move, progress, signal }: MoveStream): Promise<boolean> {
  for (let waited = false; ; waited = true) {
    const hold = await attempt.consent.holds.on(move.keyspace);
    progress.waitFor("hold", hold ? `the end of hold ${hold.id} (${hold.reason})` : null);
    if (!hold) return waited;
    await sleep(LOOK_EVERY_MS, signal);
  }
}

/** Only an answer that is had while the move is in doubt is final. */
export async function isHeld({ attempt, move }: MoveStream): Promise<boolean> {
  return (await attempt.consent.holds.on(move.keyspace)) !== undefined;
}

import type { Endpoint } from "@reshard/replication";
import { NotNow, type Participant } from "../subject.ts";

/** A backup, or something else that must not see an owner change, which keeps a keyspace's switchovers off. */
export interface Hold {
  id: string;
  reason: string;
}

export const describeHold = ({ id, reason }: Hold): string => `the end of hold ${id} (${reason})`;

/** The holds on one keyspace. */
export interface Holds {
  find(): Promise<Hold | undefined>;
  /** Returns once the hold has ended, or no longer concerns the keyspace. */
  awaitEnd(hold: Hold, signal: AbortSignal): Promise<void>;
}

/** Waits until there is no hold, and says whether it had to. */
export async function waitOutHolds(
  holds: Holds,
  { progress, signal }: Endpoint["supervisor"],
): Promise<boolean> {
  for (let waited = false; ; waited = true) {
    const hold = await holds.find();
    progress.waitFor("hold", hold ? describeHold(hold) : null);
    if (!hold) return waited;
    await holds.awaitEnd(hold, signal);
  }
}

/** Lets no try commit during a hold. */
export function respectHolds(holds: Holds, supervisor: Endpoint["supervisor"]): Participant {
  return {
    async prepare() {
      if (await waitOutHolds(holds, supervisor)) throw new NotNow();
    },
    // Whoever asks for a hold commits its row and then looks for switchovers in doubt. This looks for holds after
    // the doubt has committed, so at least one of the two sees the other.
    async beforeTry() {
      if (await holds.find()) throw new NotNow();
    },
  };
}

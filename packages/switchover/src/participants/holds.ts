import { type Endpoint, sleep } from "@reshard/replication";
import { NotNow, type Participant } from "../subject.ts";

const POLL_MS = 200;

/** A backup, or something else that must not see an owner change, which keeps a keyspace's switchovers off. */
export interface Hold {
  id: string;
  reason: string;
}

export const describeHold = ({ id, reason }: Hold): string => `the end of hold ${id} (${reason})`;

type FindHold = () => Promise<Hold | undefined>;

/** Waits until there is no hold, and says whether it had to. */
export async function waitOutHolds(
  findHold: FindHold,
  { progress, signal }: Endpoint["supervisor"],
): Promise<boolean> {
  for (let waited = false; ; waited = true) {
    const hold = await findHold();
    progress.waitFor("hold", hold ? describeHold(hold) : null);
    if (!hold) return waited;
    await sleep(POLL_MS, signal);
  }
}

/** Lets no try commit during a hold. */
export function respectHolds(findHold: FindHold, supervisor: Endpoint["supervisor"]): Participant {
  return {
    async prepare() {
      if (await waitOutHolds(findHold, supervisor)) throw new NotNow();
    },
    // Whoever asks for a hold commits its row and then looks for switchovers in doubt. This looks for holds after
    // the doubt has committed, so at least one of the two sees the other.
    async beforeTry() {
      if (await findHold()) throw new NotNow();
    },
  };
}

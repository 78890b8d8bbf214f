import { advanceSlot, type Lsn, readSlots } from "@reshard/postgres";
import type { Leg } from "../../runtime/leg.ts";

/** The slot cannot pass a round's snapshot, so a round ends while the slot is still far from its bound. */
export function holdsMuchWal({ giver }: Leg, bytes: bigint): boolean {
  return bytes > giver.walBound / 4n;
}

/** Lets the giver forget its log up to a position that the copy has durably reached. */
export function releaseWal(leg: Leg, position: Lsn): Promise<void> {
  return leg.giver.use(async (client) => {
    const [slot] = await readSlots(client, leg.stream);
    if (slot && !slot.lost && holdsMuchWal(leg, BigInt(slot.retainedBytes)))
      await advanceSlot(client, leg.stream, position, leg.giver.guard);
  });
}

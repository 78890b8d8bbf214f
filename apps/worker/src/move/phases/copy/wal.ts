import { advanceSlot, readSlots } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import type { Stream } from "../../runtime/stream.ts";

/** The slot cannot pass a round's snapshot, so a round ends while the slot is still far from its bound. */
export function holdsMuchWal({ source }: Stream, bytes: bigint): boolean {
  return bytes > source.walBound / 4n;
}

/** Lets the source forget its log up to a position that the copy has durably reached. */
export function releaseWal(stream: Stream, position: Lsn): Promise<void> {
  return stream.source.use(async (client) => {
    const [slot] = await readSlots(client, stream.slot);
    if (slot && !slot.lost && holdsMuchWal(stream, BigInt(slot.retainedBytes)))
      await advanceSlot(client, stream.slot, position, stream.source.guard);
  });
}

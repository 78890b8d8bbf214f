import { dropSlot, literal, readSlots } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { distrust, readReceiver } from "../../receiver.ts";
import type { Leg } from "../../runtime/leg.ts";
import { createSlot } from "../../stream/publication.ts";

/** Without its slot the stream has a gap, so every table is distrusted before a new slot can hide that. */
export async function ensureSlot(leg: Leg): Promise<void> {
  const [slot] = await leg.giver.use((client) => readSlots(client, leg.stream));
  if (slot && !slot.lost) return;
  if ((await readReceiver(leg)).position !== null) {
    await distrust(leg, "all");
    await leg.lease.event(
      "slot-lost",
      `The slot on ${leg.giver.name} is gone, so all tables are copied again.`,
    );
  }
  await createSlot(leg.giver, leg.stream);
}

/** The old copy is exactly what the new owner held when it was opened, so the reverse stream starts there. */
export async function joinReverseStream({ giver, taker, id, names }: Leg): Promise<void> {
  // Nothing reads the forward slot again, and it would hold the old owner's WAL until cleanup.
  await taker.use((client) => dropSlot(client, names.stream("forward"), taker.receiverGuard));
  const [opened] = await giver.rows<{ at: string | null }>(
    `select opened_at as at from reshard.streams where move = ${id}`,
  );
  const joined =
    opened?.at &&
    (await taker.rows(
      `${taker.receiverGuard};
       update reshard.streams set position = coalesce(position, ${literal(opened.at)}) where move = ${id} returning 1`,
    ));
  if (joined && joined.length > 0) return;
  const message = `Node ${joined ? taker.name : giver.name} has no record of this move's cutover.`;
  throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
}

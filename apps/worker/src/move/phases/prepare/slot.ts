import { dropOrigins, dropSlot, readSlots } from "@reshard/node";
import { findTransactions, literal } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { size } from "@reshard/units";
import { distrust, readReceiver } from "../../receiver.ts";
import { waitOut } from "../../runtime/locks.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import type { Stream } from "../../runtime/stream.ts";
import { createSlot } from "../../stream/publication.ts";

/**
 * Without its slot the stream has a gap. After a failover the copy may be behind the slot, or hold what the
 * promoted source never had. Either way every table is distrusted before a new slot can hide that.
 */
export async function ensureSlot(stream: Stream): Promise<void> {
  const { attempt, source, target, lease, id } = stream;
  const [[slot], { position, lineages }] = await Promise.all([
    source.use((client) => readSlots(client, stream.slot)),
    readReceiver(stream),
  ]);
  const failedOver = lineages !== null && lineages !== attempt.lineages;
  if (failedOver || !slot || slot.lost) {
    if (position !== null) {
      const mayStop = !failedOver && stream.move.kind !== "reference";
      if (mayStop && attempt.history.strikesOut({ code: "slot-lost" })) throw keepsLosingSlot(source);
      await distrust(stream, "all");
      const cause = failedOver ? "A node has failed over" : `The slot on ${source.name} is gone`;
      await lease.event(failedOver ? "failover" : "slot-lost", `${cause}, so all tables are copied again.`);
    }
    // A promoted source may have got its gate only in this attempt.
    if (failedOver && stream.kind === "forward")
      await waitOut(attempt, source, "arm the gate", findTransactions);
    await createSlot(source, stream.slot);
  }
  if (lineages === attempt.lineages) return;
  await target.change(`update reshard.streams set lineages = ${literal(attempt.lineages)}
    ${failedOver ? ", position = null" : ""} where move = ${id}`);
}

function keepsLosingSlot({ name, slotWalLimit }: NodeLink): ReshardError {
  const remedy =
    slotWalLimit === null
      ? "Find out what drops it, such as a failover manager that does not know reshard's slots"
      : `Raise max_slot_wal_keep_size on ${name}, now ${size(Number(slotWalLimit))}, or let the write load ease`;
  const message = `The slot on ${name} keeps being lost, and each time all tables have to be copied again.`;
  return new ReshardError("slot-lost", message, `${remedy}, and resume.`);
}

/** The old copy is exactly what the new owner held when it was opened, so the reverse stream starts there. */
export async function joinReverseStream({ source, target, id, names, move }: Stream): Promise<void> {
  // Nothing reads the forward slot again, and it would hold the old owner's WAL until cleanup.
  await target.use((client) => dropSlot(client, names.stream("forward"), target.receiverGuard));
  await source.use((client) => dropOrigins(client, move.id, source));
  const [opened] = await source.rows<{ at: string | null }>(
    `select opened_at as at from reshard.streams where move = ${id}`,
  );
  const joined =
    opened?.at &&
    (await target.rows(
      `${target.receiverGuard};
       update reshard.streams set position = coalesce(position, ${literal(opened.at)}) where move = ${id} returning 1`,
    ));
  if (joined && joined.length > 0) return;
  const message = `Node ${joined ? target.name : source.name} has no record of this move's cutover.`;
  throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
}

import { dropSlot, readSlots, readSlotWalLimit } from "@reshard/node";
import { literal } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { size } from "@reshard/units";
import { Restart, RetryableError } from "../errors.ts";
import type { NodeLink } from "../link/node-link.ts";
import { invalidateTables, readCopyState, setState } from "../records.ts";
import type { Stream } from "../stream.ts";
import { every } from "../time.ts";

/**
 * Without its slot the stream has a gap. After a failover the copy may be behind the slot, or hold what the
 * promoted source never had. Either way, every table is invalidated before a new slot is made.
 */
export async function ensureSlot(stream: Stream, afterFailover: () => Promise<unknown>): Promise<void> {
  const { source } = stream;
  const [[slot], { position, lineages }] = await Promise.all([
    source.use((client) => readSlots(client, stream.slot)),
    readCopyState(stream),
  ]);
  const failedOver = lineages !== null && lineages !== stream.lineages;
  if (failedOver || !slot || slot.lost) {
    if (position !== null) {
      if (!failedOver && stream.isOutOfRetries("slot-lost")) throw keepsLosingSlot(source);
      await invalidateTables(stream, "all");
      const cause = failedOver ? "A node has failed over" : `The slot on ${source.name} is gone`;
      await stream.event(failedOver ? "failover" : "slot-lost", `${cause}, so all tables are copied again.`);
    }
    if (failedOver) await afterFailover();
    await createSlot(source, stream.slot);
  }
  if (lineages === stream.lineages) return;
  await setState(stream, { lineages: stream.lineages, ...(failedOver && { position: null }) });
}

function keepsLosingSlot({ name, slotWalLimit }: NodeLink): ReshardError {
  const remedy =
    slotWalLimit === null
      ? "Find out what drops it, such as a failover manager that does not know reshard's slots"
      : `Raise max_slot_wal_keep_size on ${name}, now ${size(Number(slotWalLimit))}, or let the write load ease`;
  const message = `The slot on ${name} keeps being lost, and each time all tables have to be copied again.`;
  return new ReshardError("slot-lost", message, `${remedy}, and resume.`);
}

const INTERVAL_MS = 500;

/** Ends the attempt when the slot is lost. Drops it when it holds more WAL than the operator allows. */
export function watchSlot(stream: Stream, node: NodeLink, name: string): void {
  stream.background(
    every(INTERVAL_MS, stream.signal, async () => {
      const [slot] = await node.use((client) => readSlots(client, name));
      node.slotWalLimit = await node.use(readSlotWalLimit);
      if (!slot || slot.lost) throw new Restart(`the slot on ${node.name} is gone`);
      // A slot over the server's limit is left to the server: until the next checkpoint it can still catch up.
      if (BigInt(slot.retainedBytes) <= BigInt(stream.limits.maxRetainedWal)) return;
      const message = `The slot on ${node.name} held ${slot.retainedBytes} bytes of WAL, more than maxRetainedWal, and was dropped.`;
      const overfull = new RetryableError("wal-bound", message);
      // Dropping the slot breaks its stream, and that must not be taken for the cause.
      await node.supervisor.shielded(async () => {
        node.supervisor.interrupt(overfull);
        await node.use((client) => dropSlot(client, name));
      });
    }),
  );
}

/**
 * Makes the slot anew. This cannot share a transaction with the attempt check, but it shares the
 * session, which a later attempt ends.
 */
export function createSlot(node: NodeLink, name: string): Promise<void> {
  return node.use(async (client) => {
    await dropSlot(client, name, node.guard);
    await client.query(`select pg_create_logical_replication_slot(${literal(name)}, 'pgoutput')`);
  });
}

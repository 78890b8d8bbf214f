import { dropSlot, readSlots, readSlotWalLimit } from "@reshard/node";
import { Restart, Setback } from "../../runtime/faults.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import type { Stream } from "../../runtime/stream.ts";
import { every, sleep } from "../../runtime/time.ts";
import { confirmShape, type Shape } from "../../shape.ts";

const INTERVAL_MS = 500;
/** Reading a big schema's fingerprint takes at most this share of one connection's time. */
const DUTY = 0.05;

/** Ends the attempt when the source's schema changes or its slot is lost, so that the next can set things right. */
export function watchSource(stream: Stream, shape: Shape): void {
  stream.background(
    every(INTERVAL_MS, stream.signal, async () => {
      const started = performance.now();
      await confirmShape(stream, shape);
      await sleep((performance.now() - started) / DUTY, stream.signal);
    }),
  );
  watchSlot(stream, stream.source, stream.slot);
}

export function watchSlot(stream: Stream, node: NodeLink, name: string): void {
  stream.background(
    every(INTERVAL_MS, stream.signal, async () => {
      const [slot] = await node.use((client) => readSlots(client, name));
      node.slotWalLimit = await node.use(readSlotWalLimit);
      if (!slot || slot.lost) throw new Restart(`the slot on ${node.name} is gone`);
      // A slot over the server's limit is left to the server: until the next checkpoint it can still catch up.
      if (BigInt(slot.retainedBytes) <= BigInt(stream.move.options.maxRetainedWal)) return;
      const message = `The slot on ${node.name} held ${slot.retainedBytes} bytes of WAL, more than maxRetainedWal, and was dropped.`;
      const hint = "Let the write load ease, or raise maxRetainedWal with `reshard move set`, and resume.";
      const overfull = new Setback("wal-bound", message, hint);
      // Dropping the slot breaks its stream, and that must not be taken for the cause.
      await stream.attempt.shielded(async () => {
        stream.attempt.interrupt(overfull);
        await node.use((client) => dropSlot(client, name));
      });
    }),
  );
}

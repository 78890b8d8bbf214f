import type { MoveError } from "@reshard/contract";
import { readSlots } from "@reshard/node";
import { every, withdraw } from "@reshard/replication";
import { Parked } from "../failures.ts";
import type { MoveStream } from "../stream.ts";

const POLL_MS = 100;

/** Keeps the old copy current with `follow` until the move's `retain` runs out or the operator ends the attempt. */
export async function retain(
  stream: MoveStream,
  follow: (stream: MoveStream) => Promise<unknown>,
): Promise<void> {
  const { lease, attempt, signal } = stream;
  const isOver = () => {
    const { switchedAt, options } = stream.move;
    return options.retainMs !== null && Date.now() >= Number(switchedAt) + options.retainMs;
  };
  const fault = stream.move.reverseStreamFault;
  if (isOver()) await lease.requestCleanup();
  else if (fault) await stayStopped(stream, fault);
  else stream.background(follow(stream).then(() => attempt.failureCounts.markCurrent()));
  // The new goal ends the attempt.
  await every(POLL_MS, signal, async () => {
    if (isOver()) await lease.requestCleanup();
  });
  signal.throwIfAborted();
}

/** The slot is kept for `resume` to go on from. Every service bounds its WAL, as it does for a paused move. */
async function stayStopped({ source, target, slot }: MoveStream, fault: MoveError): Promise<never> {
  const [found] = await source.use((client) => readSlots(client, slot));
  const isKept = found !== undefined && !found.lost;
  if (!isKept) await withdraw(source, slot);
  const next = isKept
    ? "go on from its slot, unless that outgrows maxRetainedWal first"
    : "copy everything again";
  throw new Parked(
    "reverse-stream-broken",
    `The old copy on ${target.name} is no longer kept current: ${fault.message}`,
    `${fault.hint} The shards' owner is not affected, and cleanup works as usual. Both resume and rollback ${next}.`,
  );
}

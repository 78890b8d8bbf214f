import type { MoveError } from "@reshard/control";
import { readSlots } from "@reshard/postgres";
import { Parked } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import { every } from "../../runtime/time.ts";
import { withdraw } from "../../stream/publication.ts";

const LOOK_EVERY_MS = 100;

/** Keeps the old copy current with `follow` until the move's `retain` runs out or the operator ends the attempt. */
export async function retain(leg: Leg, follow: (leg: Leg) => Promise<unknown>): Promise<void> {
  const { lease, attempt, signal } = leg;
  const isOver = () => {
    const { switchedAt, options } = leg.move;
    return options.retainMs !== null && Date.now() >= Number(switchedAt) + options.retainMs;
  };
  const fault = leg.move.reverseStreamFault;
  if (isOver()) await lease.requestCleanup();
  else if (fault) await stayStopped(leg, fault);
  else leg.background(follow(leg).then(() => attempt.history.markCurrent()));
  // The new goal ends the attempt.
  await every(LOOK_EVERY_MS, signal, async () => {
    if (isOver()) await lease.requestCleanup();
  });
  signal.throwIfAborted();
}

/** The slot is kept for `resume` to go on from. The orchestrator bounds its WAL, as it does for a paused move. */
async function stayStopped({ giver, taker, stream }: Leg, fault: MoveError): Promise<never> {
  const [slot] = await giver.use((client) => readSlots(client, stream));
  const isKept = slot !== undefined && !slot.lost;
  if (!isKept) await withdraw(giver, stream);
  const next = isKept
    ? "go on from its slot, unless that outgrows maxRetainedWal first"
    : "copy everything again";
  throw new Parked(
    "reverse-stream-broken",
    `The old copy on ${taker.name} is no longer kept current: ${fault.message}`,
    `${fault.hint} The shards' owner is not affected, and cleanup works as usual. Both resume and rollback ${next}.`,
  );
}

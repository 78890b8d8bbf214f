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
  if (isOver()) await lease.requestCleanup();
  else leg.background(attempt.history.retentionFault ? abandon(leg) : follow(leg));
  // The new goal ends the attempt.
  await every(LOOK_EVERY_MS, signal, async () => {
    if (isOver()) await lease.requestCleanup();
  });
  signal.throwIfAborted();
}

/** The old copy cannot be kept current, so the owner is relieved of the stream. A rollback will copy again. */
async function abandon({ giver, taker, stream, lease, attempt }: Leg): Promise<void> {
  await withdraw(giver, stream);
  const message = `The old copy on ${taker.name} is no longer kept current: ${attempt.history.retentionFault?.message}`;
  const hint =
    "The shards' owner is not affected. A rollback copies everything again; cleanup works as usual.";
  await lease.setError({ code: "reverse-stream-broken", message, hint });
  await lease.event("reverse-stream-broken", message);
}

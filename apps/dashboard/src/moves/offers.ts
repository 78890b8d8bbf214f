import type { MoveView } from "@reshard/contract";
import { type Offer, offerIf } from "../parts/offer.ts";
import { shardsText } from "../parts/text.ts";

/** The verbs that would change something now. */
export function moveOffers(move: MoveView): Offer[] {
  const { state, phase, goal, from, to, switchedAt, approved, pauseRequested, options } = move;
  if (move.finishedAt) return [];
  const stopped = state === "paused" || state === "failed";
  const back = goal === "rollback" && phase !== "cleanup";
  const forth = goal === "move" && !switchedAt;
  const retained = goal === "move" && switchedAt;
  const shards = `${shardsText(move.shards)} of ${move.keyspace}`;
  const pause = `Writes wait for up to ${options.maxPauseMs} ms.`;
  return [
    offerIf(
      stopped || pauseRequested || (retained && move.error?.code === "reverse-stream-broken"),
      "resume",
    ),
    offerIf(
      state === "ready" && !approved && (forth || back),
      "cutover",
      `${back ? from : to} becomes the owner of ${shards}. ${pause}`,
    ),
    offerIf((forth || back) && !stopped && !pauseRequested, "pause"),
    offerIf(forth, "cancel", `The copy on ${to} is dropped, and ${from} stays the owner of ${shards}.`),
    offerIf(
      retained,
      "rollback",
      `${from} becomes the owner of ${shards} again, with every write made since the cutover, and the copy on ${to} is dropped. ${pause}`,
    ),
    offerIf(
      retained || back,
      "cleanup",
      `${back ? "The rollback is given up. " : ""}The old copy of ${shards} on ${from} is dropped for good. The move can then no longer be rolled back.`,
    ),
  ].flat();
}

import { setTimeout as sleep } from "node:timers/promises";
import { isFinished } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { sharing } from "@reshard/worker";
import { showMove } from "../moves/routes.ts";

const tickMs = 250;
const quietMs = 15_000;
const batch = 500;

/** The id of the last message. A client that sends it back has seen everything. */
export const endId = "end";

const message = (event: string, json: string, id?: number | string) =>
  `${id === undefined ? "" : `id: ${id}\n`}event: ${event}\ndata: ${json}\n\n`;

/** Returns a way to follow a move as Server-Sent Events. An event's id is its place among the move's, from 1. */
export function follower(control: Control) {
  // In this order, a move that is seen finished has no event that is still to be seen.
  async function look(id: string, offset: number) {
    const move = showMove(await control.moves.get(id));
    const events = await control.moves.events(id, { limit: batch, offset });
    return { state: move.state, move: JSON.stringify(move), events };
  }
  const share = sharing<Awaited<ReturnType<typeof look>>>();

  return async function* follow(id: string, after: number, signal: AbortSignal): AsyncGenerator<string> {
    let [seen, shown, spokeAt] = [after, "", performance.now()];
    yield "retry: 1000\n\n";
    while (!signal.aborted) {
      const { state, move, events } = await share(`${id} ${seen}`, () => look(id, seen));
      let text = events.map((event) => message("event", JSON.stringify(event), ++seen)).join("");
      if (events.length === batch) {
        yield text;
        continue;
      }
      if (move !== shown) text += message("move", move);
      shown = move;
      if (isFinished(state)) return yield text + message("end", JSON.stringify({ state }), endId);
      if (text || performance.now() - spokeAt > quietMs) {
        // A comment keeps a proxy from closing a quiet stream, and shows that a client has gone.
        yield text || ":\n\n";
        spokeAt = performance.now();
      }
      // All streams wake on the same tick, so those of one move share their queries.
      await sleep(tickMs - (Date.now() % tickMs), undefined, { signal }).catch(() => {});
    }
  };
}

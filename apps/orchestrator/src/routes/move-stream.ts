import { once } from "node:events";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { END_OF_STREAM, isFinished, type Routes } from "@reshard/contract";
import { type Control, sharing } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { clientOf } from "../http/access.ts";
import type { Handlers } from "../http/handlers.ts";
import { showMove } from "../views.ts";

const TICK_MS = 100;
/** Nothing announces that a move has been without a worker for a while, which its progress shows. */
const REREAD_MS = 3000;
const KEEP_ALIVE_MS = 15_000;
const BATCH = 500;
const MAX_STREAMS = 512;
const MAX_STREAMS_PER_CLIENT = 64;
const STALLED_MS = 30_000;

const message = (event: string, json: string, id?: number | string) =>
  `${id === undefined ? "" : `id: ${id}\n`}event: ${event}\ndata: ${json}\n\n`;

/** Returns a way to follow a move as Server-Sent Events. An event's id is its place among the move's, from 1. */
function messageSource({ moves, changes }: Pick<Control, "moves" | "changes">) {
  // In this order, a move that is seen finished has no event that is still to be seen.
  async function read(id: string, offset: number) {
    const move = showMove(await moves.get(id));
    const events = await moves.events(id, { limit: BATCH, offset });
    return { state: move.state, move: JSON.stringify(move), events };
  }
  const share = sharing<Awaited<ReturnType<typeof read>>>();

  return async function* follow(id: string, after: number, signal: AbortSignal): AsyncGenerator<string> {
    let [seen, shown, sentAt] = [after, "", performance.now()];
    using watch = changes.watch(["moves", "progress"], id);
    yield "retry: 1000\n\n";
    while (!signal.aborted) {
      const { state, move, events } = await share(`${id} ${seen}`, () => read(id, seen));
      let text = events.map((event) => message("event", JSON.stringify(event), ++seen)).join("");
      if (events.length === BATCH) {
        yield text;
        continue;
      }
      if (move !== shown) text += message("move", move);
      shown = move;
      if (isFinished(state)) return yield text + message("end", JSON.stringify({ state }), END_OF_STREAM);
      if (text || performance.now() - sentAt > KEEP_ALIVE_MS) {
        // A comment keeps a proxy from closing a quiet stream, and shows that a client has gone.
        yield text || ":\n\n";
        sentAt = performance.now();
      }
      await watch.next(signal, REREAD_MS);
      // All streams read on the same tick, so those of one move share their queries.
      await sleep(TICK_MS - (Date.now() % TICK_MS), undefined, { signal }).catch(() => {});
    }
  };
}

/** Holds no more than one chunk for a slow client, and gives up on one that has stopped reading. */
async function pipe(chunks: AsyncIterable<string>, body: PassThrough, over: AbortSignal): Promise<void> {
  for await (const chunk of chunks) {
    if (body.write(chunk)) continue;
    await once(body, "drain", { signal: AbortSignal.any([over, AbortSignal.timeout(STALLED_MS)]) });
  }
}

export function moveStreamHandler(
  control: Pick<Control, "moves" | "changes">,
  closing: AbortSignal,
): Handlers<Routes>["GET /moves/:id/stream"] {
  const follow = messageSource(control);
  const open = new Map<AbortController, string>();
  closing.addEventListener("abort", () => {
    for (const over of open.keys()) over.abort();
  });

  function admit(client: string): AbortController {
    const own = [...open.values()].filter((other) => other === client).length;
    if (own >= MAX_STREAMS_PER_CLIENT || open.size >= MAX_STREAMS) {
      throw new ReshardError(
        "too-many-streams",
        `An orchestrator keeps at most ${MAX_STREAMS} streams open, and ${MAX_STREAMS_PER_CLIENT} for one client`,
      );
    }
    const over = new AbortController();
    open.set(over, client);
    if (closing.aborted) over.abort();
    return over;
  }

  return async (request, reply) => {
    const { id } = await control.moves.get(request.params.id);
    const last = request.headers["last-event-id"];
    // This status tells an EventSource not to reconnect.
    if (last === END_OF_STREAM || reply.raw.destroyed) return reply.status(204).send();
    const over = admit(clientOf(request));
    const body = new PassThrough();
    reply.raw.once("close", () => {
      open.delete(over);
      over.abort();
    });
    // A stream that breaks off without `end` is the sign to reconnect.
    pipe(follow(id, Number(last ?? 0), over.signal), body, over.signal).then(
      () => body.end(),
      () => reply.raw.destroy(),
    );
    const headers = { "cache-control": "no-store", "x-accel-buffering": "no", connection: "close" };
    return reply.type("text/event-stream").headers(headers).send(body);
  };
}

import { once } from "node:events";
import { PassThrough } from "node:stream";
import { textOf } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { z } from "zod";
import type { Feature } from "../feature.ts";
import { clientOf } from "../http/rate.ts";
import { endId, follower } from "./follow.ts";

const maxStreams = 512;
const maxStreamsPerClient = 64;
const stalledMs = 30_000;

const schema = {
  description:
    "Follow a move as Server-Sent Events: `event` for each of its events, `move` with the whole move whenever it changes, and `end` once it has finished",
  params: z.strictObject({ id: z.string() }),
  headers: z.looseObject({
    "last-event-id": z
      .string()
      .regex(new RegExp(`^(\\d{0,9}|${endId})$`), "expected the id of a message of this stream")
      .optional()
      .describe("Go on after the message with this id"),
  }),
  response: { 200: textOf("text/event-stream"), 204: z.undefined().describe("The client has seen the end") },
};

/** Holds no more than one chunk for a slow client, and gives up on one that has stopped reading. */
async function pour(chunks: AsyncIterable<string>, body: PassThrough, over: AbortSignal): Promise<void> {
  for await (const chunk of chunks) {
    if (body.write(chunk)) continue;
    await once(body, "drain", { signal: AbortSignal.any([over, AbortSignal.timeout(stalledMs)]) });
  }
}

export const stream: Feature = {
  routes(api, control, closing) {
    const follow = follower(control);
    const open = new Map<AbortController, string>();
    closing.addEventListener("abort", () => {
      for (const over of open.keys()) over.abort();
    });

    function admit(client: string): AbortController {
      const own = [...open.values()].filter((other) => other === client).length;
      if (own >= maxStreamsPerClient || open.size >= maxStreams) {
        throw new ReshardError(
          "too-many-streams",
          `An orchestrator keeps at most ${maxStreams} streams open, and ${maxStreamsPerClient} for one client`,
          "Close one, or poll GET /moves/:id.",
        );
      }
      const over = new AbortController();
      open.set(over, client);
      if (closing.aborted) over.abort();
      return over;
    }

    api.get("/moves/:id/stream", { schema, exposeHeadRoute: false }, async (request, reply) => {
      const { id } = await control.moves.get(request.params.id);
      const last = request.headers["last-event-id"];
      // This status tells an EventSource not to reconnect.
      if (last === endId || reply.raw.destroyed) return reply.status(204).send();
      const over = admit(clientOf(request));
      const body = new PassThrough();
      reply.raw.once("close", () => {
        open.delete(over);
        over.abort();
      });
      // A stream that breaks off without `end` is the sign to reconnect.
      pour(follow(id, Number(last ?? 0), over.signal), body, over.signal).then(
        () => body.end(),
        () => reply.raw.destroy(),
      );
      const headers = { "cache-control": "no-store", "x-accel-buffering": "no", connection: "close" };
      return reply
        .type("text/event-stream")
        .headers(headers)
        .send(body as never);
    });
  },
};

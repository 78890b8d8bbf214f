import { changesOf, type moveRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { type Handlers, verbHandlers } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";
import { showMove } from "../views.ts";
import { moveStreamHandler } from "./move-stream.ts";

export const moveHandlers = (control: Control, closing: AbortSignal): Handlers<typeof moveRoutes> => ({
  async "POST /moves"(request, reply) {
    if (request.body.dryRun) return control.operations.request("rehearse-move", request.body);
    const id = resourceId(request);
    const move =
      (await control.moves.find(id)) ??
      (await control.operations.request("start-move", { id, request: request.body }));
    reply.status(202).header("location", `/moves/${id}`);
    return showMove(move);
  },

  "GET /moves": async ({ query }) => (await control.moves.list(query)).map(showMove),

  "GET /moves/:id": async ({ params }) => showMove(await control.moves.get(params.id)),

  async "PATCH /moves/:id"({ params: { id }, body }) {
    const [{ to }, { publications }] = [await control.moves.get(id), body];
    if (publications) await control.operations.request("check-publications", { targets: [to], publications });
    return showMove(await control.moves.setOptions(id, changesOf(body)));
  },

  "GET /moves/:id/events": ({ params, query }) => control.moves.events(params.id, query),

  "GET /moves/:id/ledger": ({ params, query }) => control.moves.ledger(params.id, query),

  "GET /moves/:id/stream": moveStreamHandler(control, closing),

  ...verbHandlers("moves", async (id, verb) => showMove(await control.moves.command(id, verb))),
});

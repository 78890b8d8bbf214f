import type { DryRun, MoveRequest } from "@reshard/contract";
import { changesOf, type moveRoutes } from "@reshard/contract";
import type { Control, MoveRow } from "@reshard/control";
import { refuse } from "@reshard/shardmap";
import { createMove, propose, refuseUnjoinable } from "@reshard/worker";
import type { Handlers } from "../http/handlers.ts";
import { verbHandlers } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";
import { showMove } from "../views.ts";
import { moveStreamHandler } from "./move-stream.ts";

export const moveHandlers = (control: Control, closing: AbortSignal): Handlers<typeof moveRoutes> => ({
  async "POST /moves"(request, reply) {
    if (request.body.dryRun) return dryRun(control, request.body);
    const id = resourceId(request);
    const move = (await control.moves.find(id)) ?? (await start(control, id, request.body));
    reply.status(202).header("location", `/moves/${id}`);
    return showMove(move);
  },

  "GET /moves": async ({ query }) => (await control.moves.list(query)).map(showMove),

  "GET /moves/:id": async ({ params }) => showMove(await control.moves.get(params.id)),

  async "PATCH /moves/:id"({ params: { id }, body }) {
    await refuseUnjoinable(control.nodes, (await control.moves.get(id)).to, body.publications);
    return showMove(await control.moves.setOptions(id, changesOf(body)));
  },

  "GET /moves/:id/events": ({ params, query }) => control.moves.events(params.id, query),

  "GET /moves/:id/ledger": ({ params, query }) => control.moves.ledger(params.id, query),

  "GET /moves/:id/stream": moveStreamHandler(control, closing),

  ...verbHandlers("moves", async (id, verb) => showMove(await control.moves.command(id, verb))),
});

async function dryRun(control: Control, request: MoveRequest): Promise<DryRun> {
  const { move, findings, warnings, estimate } = await propose(control, request);
  return { ...move, shards: move.shards.map((shard) => shard.id), findings, warnings, estimate };
}

async function start(control: Control, id: string, request: MoveRequest): Promise<MoveRow> {
  const { move, findings } = await propose(control, request);
  // A rival request that won may already have made what `check` found.
  if (findings.length > 0) await control.moves.refuseMoving(request.keyspace, request.shards);
  refuse(findings);
  return createMove(control, { id, ...move });
}

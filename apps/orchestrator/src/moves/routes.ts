import { type Control, type MoveRow, stateSchema, verbs } from "@reshard/control";
import { refuse } from "@reshard/shardmap";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { countSchema, limitSchema, nameSchema } from "../http/shapes.ts";
import { propose } from "./propose.ts";
import { type MoveRequest, moveRequest } from "./request.ts";

export type MoveView = ReturnType<typeof show>;
export type DryRun = Awaited<ReturnType<typeof dryRun>>;

const params = z.strictObject({ id: z.string() });
const offset = countSchema(0).default(0);
const page = z.strictObject({ limit: limitSchema(1000, 10_000), offset });
const filter = z.strictObject({
  keyspace: nameSchema.optional(),
  state: stateSchema.optional(),
  limit: limitSchema(100, 1000),
  offset,
});

function show(move: MoveRow) {
  const { id, keyspace, from, to, state, phase, goal, attempt, options, progress, verification, error } =
    move;
  return {
    ...{ id, keyspace, shards: move.shards.map((shard) => shard.id), from, to, state, phase, goal, attempt },
    ...{
      options,
      progress,
      verification,
      pauseMs: move.pauseMs,
      rollbackPauseMs: move.rollbackPauseMs,
      error,
    },
    pauseRequested: move.pauseRequested,
    approved: move.approved,
    createdAt: move.createdAt.toISOString(),
    switchedAt: move.switchedAt?.toISOString() ?? null,
    finishedAt: move.finishedAt?.toISOString() ?? null,
  };
}

async function dryRun(control: Control, request: MoveRequest) {
  const { move, findings, warnings, estimate } = await propose(control, request);
  return { ...move, shards: move.shards.map((shard) => shard.id), findings, warnings, estimate };
}

async function start(control: Control, id: string, request: MoveRequest): Promise<MoveRow> {
  const { move, findings } = await propose(control, request);
  // A rival request that won may already have made what `check` found.
  if (findings.length > 0) await control.moves.refuseMoving(request.keyspace, request.shards);
  refuse(findings);
  return control.exclusively(async () => {
    await control.nodes.get(move.to);
    const created = await control.moves.create({ id, ...move });
    await control.feeds.align();
    return created;
  });
}

export function moveRoutes(api: Api, control: Control): void {
  const { moves } = control;

  api.post("/moves", { schema: { body: moveRequest } }, async (request, reply) => {
    if (request.body.dryRun) return dryRun(control, request.body);
    const id = resourceId(request);
    const move = (await moves.find(id)) ?? (await start(control, id, request.body));
    reply.status(202).header("location", `/moves/${id}`);
    return show(move);
  });

  api.get("/moves", { schema: { querystring: filter } }, async ({ query }) =>
    (await moves.list(query)).map(show),
  );

  api.get("/moves/:id", { schema: { params } }, async (request) => show(await moves.get(request.params.id)));

  api.get("/moves/:id/events", { schema: { params, querystring: page } }, (request) =>
    moves.events(request.params.id, request.query),
  );

  api.get("/moves/:id/ledger", { schema: { params, querystring: page } }, (request) =>
    moves.ledger(request.params.id, request.query),
  );

  for (const verb of verbs) {
    api.post(`/moves/:id/${verb}`, { schema: { params } }, async (request) =>
      show(await moves.command(request.params.id, verb)),
    );
  }
}

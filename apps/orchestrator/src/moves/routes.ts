import type { MoveView } from "@reshard/contract";
import {
  changesOf,
  type DryRun,
  dryRunSchema,
  type LedgerEntry,
  ledgerEntrySchema,
  type MoveEvent,
  type MoveRequest,
  moveEventSchema,
  moveRequest,
  moveViewSchema,
  nameSchema,
  optionsRequest,
  stateSchema,
  type Verb,
  verbs,
} from "@reshard/contract";
import type { Control, MoveRow } from "@reshard/control";
import { refuse } from "@reshard/shardmap";
import { createMove, propose, refuseUnjoinable } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { pageSchema } from "../http/paging.ts";

const params = z.strictObject({ id: z.string() });
const page = pageSchema(1000, 10_000);
const filter = pageSchema().extend({ keyspace: nameSchema.optional(), state: stateSchema.optional() });

const meanings: Record<Verb, string> = {
  pause: "Stops working on a move, keeping what is done",
  resume: "Goes on with a paused or failed move, or with its stopped reverse stream",
  cutover: "Lets a ready move switch",
  cancel: "Gives up a move that has not switched",
  rollback: "Switches back, with every write made since the cutover",
  cleanup: "Drops the old copy",
};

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

export function moveRoutes(api: Api, control: Control): void {
  const { moves } = control;

  api.post(
    "/moves",
    {
      schema: {
        description: "Checks a move and starts it",
        body: moveRequest,
        response: { 200: dryRunSchema, 202: moveViewSchema },
      },
    },
    async (request, reply) => {
      if (request.body.dryRun) return dryRun(control, request.body);
      const id = resourceId(request);
      const move = (await moves.find(id)) ?? (await start(control, id, request.body));
      reply.status(202).header("location", `/moves/${id}`);
      return showMove(move);
    },
  );

  api.get(
    "/moves",
    {
      schema: {
        description: "Lists moves, newest first",
        querystring: filter,
        response: { 200: z.array(moveViewSchema) },
      },
    },
    async ({ query }) => (await moves.list(query)).map(showMove),
  );

  api.get(
    "/moves/:id",
    { schema: { description: "Shows a move", params, response: { 200: moveViewSchema } } },
    async (request) => showMove(await moves.get(request.params.id)),
  );

  api.patch(
    "/moves/:id",
    {
      schema: {
        description: "Changes a move's options",
        params,
        body: optionsRequest,
        response: { 200: moveViewSchema },
      },
    },
    async ({ params: { id }, body }) => {
      await refuseUnjoinable(control.nodes, (await moves.get(id)).to, body.publications);
      return showMove(await moves.setOptions(id, changesOf(body)));
    },
  );

  api.get(
    "/moves/:id/events",
    {
      schema: {
        description: "Lists what happened in a move",
        params,
        querystring: page,
        response: { 200: z.array(moveEventSchema) },
      },
    },
    async (request): Promise<MoveEvent[]> =>
      (await moves.events(request.params.id, request.query)).map((event) => ({
        ...event,
        at: event.at.toISOString(),
      })),
  );

  api.get(
    "/moves/:id/ledger",
    {
      schema: {
        description: "Lists what a move has put on the nodes",
        params,
        querystring: page,
        response: { 200: z.array(ledgerEntrySchema) },
      },
    },
    (request): Promise<LedgerEntry[]> => moves.ledger(request.params.id, request.query),
  );

  for (const verb of verbs) {
    api.post(
      `/moves/:id/${verb}`,
      { schema: { description: meanings[verb], params, response: { 200: moveViewSchema } } },
      async (request) => showMove(await moves.command(request.params.id, verb)),
    );
  }
}

export function showMove(move: MoveRow): MoveView {
  const { id, keyspace, from, to, state, phase, goal, attempt, options, progress, verification, error } =
    move;
  const { pauseMs, rollbackPauseMs, handover, rollbackHandover, pauseRequested, approved } = move;
  return {
    ...{ id, keyspace, shards: move.shards.map((shard) => shard.id), from, to, state, phase, goal, attempt },
    ...{ options, progress, verification, pauseMs, rollbackPauseMs, handover, rollbackHandover, error },
    ...{ pauseRequested, approved },
    createdAt: move.createdAt.toISOString(),
    switchedAt: move.switchedAt?.toISOString() ?? null,
    finishedAt: move.finishedAt?.toISOString() ?? null,
  };
}

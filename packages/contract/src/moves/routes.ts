import { findingSchema } from "@reshard/shardmap";
import { z } from "zod";
import { nameSchema, pageSchema, textOf } from "../fields.ts";
import {
  goalSchema,
  handoverSchema,
  ledgerEntrySchema,
  moveErrorSchema,
  moveOptionsSchema,
  phaseSchema,
  progressSchema,
  stateSchema,
  verificationSchema,
} from "./move.ts";
import { moveRequest, optionsRequest } from "./options.ts";
import { verbs } from "./verbs.ts";

const proposalSchema = z.object({
  keyspace: z.string(),
  shards: z.array(z.int()),
  from: z.string(),
  to: z.string(),
  options: moveOptionsSchema,
});

export const moveViewSchema = z.object({
  id: z.string(),
  ...proposalSchema.shape,
  state: stateSchema,
  phase: phaseSchema,
  goal: goalSchema,
  attempt: z.int(),
  progress: progressSchema.nullable(),
  verification: verificationSchema.nullable(),
  pauseMs: z.number().nullable(),
  rollbackPauseMs: z.number().nullable(),
  handover: handoverSchema.nullable(),
  rollbackHandover: handoverSchema.nullable(),
  error: moveErrorSchema.nullable(),
  pauseRequested: z.boolean(),
  approved: z.boolean(),
  actions: z.array(z.enum(verbs)).describe("The verbs that are possible now and would change something"),
  createdAt: z.iso.datetime(),
  switchedAt: z.iso.datetime().nullable(),
  finishedAt: z.iso.datetime().nullable(),
});
export type MoveView = z.infer<typeof moveViewSchema>;

const dryRunSchema = proposalSchema
  .extend({
    findings: z.array(findingSchema),
    warnings: z.array(findingSchema),
    estimate: z.object({ tables: z.int(), rows: z.string(), bytes: z.string(), seconds: z.number() }),
  })
  .describe("A dry run");
export type DryRun = z.infer<typeof dryRunSchema>;

const moveEventSchema = z.object({ at: z.iso.datetime(), kind: z.string(), message: z.string() });
export type MoveEvent = z.infer<typeof moveEventSchema>;

const verbRoute = (description: string) => ({ description, response: { 200: moveViewSchema } });

/** The id of a stream's last message. A client that sends it back has seen everything. */
export const END_OF_STREAM = "end";

const streamHeaders = z.looseObject({
  "last-event-id": z
    .string()
    .regex(new RegExp(`^(\\d{0,9}|${END_OF_STREAM})$`), "expected the id of a message of this stream")
    .optional()
    .describe("Go on after the message with this id"),
});

export const moveRoutes = {
  "POST /moves": {
    description: "Checks a move and starts it",
    body: moveRequest,
    response: { 200: dryRunSchema, 202: moveViewSchema },
  },
  "GET /moves": {
    description: "Lists moves, newest first",
    query: pageSchema().extend({ keyspace: nameSchema.optional(), state: stateSchema.optional() }),
    response: { 200: z.array(moveViewSchema) },
  },
  "GET /moves/:id": { description: "Shows a move", response: { 200: moveViewSchema } },
  "PATCH /moves/:id": {
    description: "Changes a move's options",
    body: optionsRequest,
    response: { 200: moveViewSchema },
  },
  "GET /moves/:id/events": {
    description: "Lists what happened in a move",
    query: pageSchema(1000, 10_000),
    response: { 200: z.array(moveEventSchema) },
  },
  "GET /moves/:id/ledger": {
    description: "Lists what a move has put on the nodes",
    query: pageSchema(1000, 10_000),
    response: { 200: z.array(ledgerEntrySchema) },
  },
  "GET /moves/:id/stream": {
    description:
      "Follow a move as Server-Sent Events: `event` for each of its events, `move` with the whole move whenever it changes, and `end` once it has finished",
    headers: streamHeaders,
    response: {
      200: textOf("text/event-stream"),
      204: z.undefined().describe("The client has seen the end"),
    },
  },
  "POST /moves/:id/pause": verbRoute("Stops working on a move, keeping what is done"),
  "POST /moves/:id/resume": verbRoute(
    "Goes on with a paused or failed move, or with its stopped reverse stream",
  ),
  "POST /moves/:id/cutover": verbRoute("Lets a ready move switch"),
  "POST /moves/:id/cancel": verbRoute("Gives up a move that has not switched"),
  "POST /moves/:id/rollback": verbRoute("Switches back, with every write made since the cutover"),
  "POST /moves/:id/cleanup": verbRoute("Drops the old copy"),
};

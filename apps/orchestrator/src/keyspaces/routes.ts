import {
  countSchema,
  keyRouteSchema,
  keyspaceChange,
  keyspaceRequest,
  keyspaceSchema,
  mapVersionSchema,
  named,
  referenceSchema,
  rehearsalSchema,
} from "@reshard/contract";
import type { Control } from "@reshard/control";
import { shardMapSchema } from "@reshard/shardmap";
import { changeLayout, register, rehearse, unregister } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageOf, pageSchema } from "../http/paging.ts";
import { showReferences } from "./references.ts";

const longPollMs = 25_000;

const mapQuery = z
  .strictObject({
    version: countSchema(1).optional().describe("The map as it was at this version"),
    after: countSchema(0).optional().describe("Wait up to 25 s for a version later than this"),
  })
  .refine(
    (query) => query.version === undefined || query.after === undefined,
    "give version or after, not both",
  );
const historyQuery = pageSchema().extend({
  before: countSchema(1).optional().describe("Only versions before this one"),
});
const routeQuery = z.strictObject({ key: z.string().describe("Join the parts of a compound key with `:`") });
const removalQuery = z.strictObject({
  force: z.stringbool().default(false).describe("Skip the nodes that cannot be reached"),
});

export function keyspaceRoutes(api: Api, control: Control, closing: AbortSignal): void {
  const { keyspaces } = control;
  const params = named;

  api.post(
    "/keyspaces",
    {
      schema: {
        description: "Register a keyspace, adopting its data where it is",
        body: keyspaceRequest,
        response: { 200: rehearsalSchema, 201: keyspaceSchema },
      },
    },
    async ({ body }, reply) => {
      if (body.dryRun) return rehearse(control, body);
      const keyspace = await register(control, body);
      reply.status(201);
      return keyspace;
    },
  );

  api.get(
    "/keyspaces",
    {
      schema: {
        description: "List the keyspaces by name",
        querystring: pageSchema(1000),
        response: { 200: z.array(keyspaceSchema) },
      },
    },
    ({ query }) => keyspaces.list().then((all) => pageOf(all, query)),
  );

  api.get(
    "/keyspaces/:name",
    { schema: { description: "Show a keyspace", params, response: { 200: keyspaceSchema } } },
    (request) => keyspaces.get(request.params.name),
  );

  api.patch(
    "/keyspaces/:name",
    {
      schema: {
        description: "Change a keyspace's description, or its rows layout",
        params,
        body: keyspaceChange,
        response: { 200: keyspaceSchema },
      },
    },
    async (request) => {
      const { name } = request.params;
      const { layout, description } = request.body;
      if (layout) await changeLayout(control, name, layout);
      return description === undefined ? keyspaces.get(name) : keyspaces.describe(name, description);
    },
  );

  api.get(
    "/keyspaces/:name/references",
    {
      schema: {
        description: "List how each node's copy of the reference tables stands",
        params,
        querystring: pageSchema(1000),
        response: { 200: z.array(referenceSchema) },
      },
    },
    (request) => showReferences(control, request.params.name).then((all) => pageOf(all, request.query)),
  );

  api.delete(
    "/keyspaces/:name",
    {
      schema: {
        description: "Forget a keyspace. Its data stays",
        params,
        querystring: removalQuery,
        response: { 200: keyspaceSchema },
      },
    },
    (request) => unregister(control, request.params.name, request.query.force),
  );

  api.get(
    "/keyspaces/:name/map",
    {
      schema: {
        description: "Show which node owns each shard",
        params,
        querystring: mapQuery,
        response: { 200: shardMapSchema },
      },
    },
    async (request, reply) => {
      const { version, after } = request.query;
      if (after === undefined) return keyspaces.map(request.params.name, version);
      const over = new AbortController();
      const timer = setTimeout(() => over.abort(), longPollMs);
      reply.raw.once("close", () => over.abort());
      try {
        return await keyspaces.mapAfter(request.params.name, after, AbortSignal.any([closing, over.signal]));
      } finally {
        clearTimeout(timer);
      }
    },
  );

  api.get(
    "/keyspaces/:name/history",
    {
      schema: {
        description: "List the map's versions, newest first",
        params,
        querystring: historyQuery,
        response: { 200: z.array(mapVersionSchema) },
      },
    },
    (request) => keyspaces.history(request.params.name, request.query),
  );

  api.get(
    "/keyspaces/:name/route",
    {
      schema: {
        description: "Find a key's shard and node",
        params,
        querystring: routeQuery,
        response: { 200: keyRouteSchema },
      },
    },
    (request) => keyspaces.route(request.params.name, request.query.key),
  );
}

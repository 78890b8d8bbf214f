import type { Control } from "@reshard/control";
import { layoutSchema, routingSchema } from "@reshard/shardmap";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import {
  countSchema,
  distinct,
  limitSchema,
  named,
  namePage,
  nameSchema,
  textSchema,
} from "../http/shapes.ts";
import { register } from "./register.ts";
import { unregister } from "./unregister.ts";

const longPollMs = 25_000;

const description = textSchema(1000).nullable();
const creation = z.strictObject({
  name: nameSchema,
  layout: layoutSchema,
  routing: routingSchema,
  description: description.optional(),
  nodes: distinct(nameSchema, 1000).optional(),
});
export type KeyspaceRequest = z.infer<typeof creation>;

const mapQuery = z
  .strictObject({ version: countSchema(1).optional(), after: countSchema(0).optional() })
  .refine(
    (query) => query.version === undefined || query.after === undefined,
    "give version or after, not both",
  );
const historyQuery = z.strictObject({ limit: limitSchema(100, 1000), before: countSchema(1).optional() });
const routeQuery = z.strictObject({ key: z.string() });
const removalQuery = z.strictObject({ force: z.stringbool().default(false) });

export function keyspaceRoutes(api: Api, control: Control, closing: AbortSignal): void {
  const { keyspaces } = control;
  const params = named;

  api.post("/keyspaces", { schema: { body: creation } }, async ({ body }, reply) => {
    const keyspace = await control.exclusively(() => register(control, body));
    reply.status(201);
    return keyspace;
  });

  api.get("/keyspaces", { schema: { querystring: namePage } }, ({ query }) => keyspaces.list(query));

  api.get("/keyspaces/:name", { schema: { params } }, (request) => keyspaces.get(request.params.name));

  api.patch("/keyspaces/:name", { schema: { params, body: z.strictObject({ description }) } }, (request) =>
    keyspaces.describe(request.params.name, request.body.description),
  );

  api.delete("/keyspaces/:name", { schema: { params, querystring: removalQuery } }, (request) =>
    control.exclusively(() => unregister(control, request.params.name, request.query.force)),
  );

  api.get("/keyspaces/:name/map", { schema: { params, querystring: mapQuery } }, async (request, reply) => {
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
  });

  api.get("/keyspaces/:name/history", { schema: { params, querystring: historyQuery } }, (request) =>
    keyspaces.history(request.params.name, request.query),
  );

  api.get("/keyspaces/:name/route", { schema: { params, querystring: routeQuery } }, (request) =>
    keyspaces.route(request.params.name, request.query.key),
  );
}

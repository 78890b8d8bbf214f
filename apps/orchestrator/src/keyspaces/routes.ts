import type { Control } from "@reshard/control";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { countSchema, limitSchema, named, namePage } from "../http/shapes.ts";
import { showReferences } from "./references.ts";
import { register, rehearse } from "./register.ts";
import { keyspaceChange, keyspaceRequest } from "./request.ts";
import { changeLayout } from "./rows/change.ts";
import { unregister } from "./unregister.ts";

const longPollMs = 25_000;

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

  api.post("/keyspaces", { schema: { body: keyspaceRequest } }, async ({ body }, reply) => {
    if (body.dryRun) return rehearse(control, body);
    const keyspace = await control.exclusively(() => register(control, body));
    reply.status(201);
    return keyspace;
  });

  api.get("/keyspaces", { schema: { querystring: namePage } }, ({ query }) => keyspaces.list(query));

  api.get("/keyspaces/:name", { schema: { params } }, (request) => keyspaces.get(request.params.name));

  api.patch("/keyspaces/:name", { schema: { params, body: keyspaceChange } }, async (request) => {
    const { name } = request.params;
    const { layout, description } = request.body;
    if (layout) await control.exclusively(() => changeLayout(control, name, layout));
    return description === undefined ? keyspaces.get(name) : keyspaces.describe(name, description);
  });

  api.get("/keyspaces/:name/references", { schema: { params } }, (request) =>
    showReferences(control, request.params.name),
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

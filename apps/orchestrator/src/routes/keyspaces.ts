import type { keyspaceRoutes, ReferenceView } from "@reshard/contract";
import type { Control, Feed } from "@reshard/control";
import { disconnectSignal, type Handlers, pageOf } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";

const LONG_POLL_MS = 25_000;

export const keyspaceHandlers = (
  control: Control,
  closing: AbortSignal,
): Handlers<typeof keyspaceRoutes> => ({
  async "POST /keyspaces"({ body }, reply) {
    if (body.dryRun) return control.operations.request("rehearse-registration", body);
    reply.status(201);
    return control.operations.request("register-keyspace", body);
  },

  "GET /keyspaces": async ({ query }) => pageOf(await control.keyspaces.list(), query),

  "GET /keyspaces/:name": ({ params }) => control.keyspaces.get(params.name),

  async "PATCH /keyspaces/:name"({ params: { name }, body: { layout, description } }) {
    if (layout) await control.operations.request("change-layout", { keyspace: name, layout });
    return description === undefined
      ? control.keyspaces.get(name)
      : control.keyspaces.describe(name, description);
  },

  "DELETE /keyspaces/:name": ({ params, query }) =>
    control.operations.request("unregister-keyspace", { keyspace: params.name, ...query }),

  async "GET /keyspaces/:name/references"({ params: { name }, query }) {
    await control.keyspaces.get(name);
    const feeds = (await control.feeds.list()).filter((feed) => feed.keyspace === name);
    return pageOf(feeds, query).map(showReference);
  },

  async "GET /keyspaces/:name/map"({ params: { name }, query: { version, after } }, reply) {
    if (after === undefined) return control.keyspaces.map(name, version);
    const timeout = new AbortController();
    using _timer = setTimeout(() => timeout.abort(), LONG_POLL_MS);
    const signal = AbortSignal.any([closing, timeout.signal, disconnectSignal(reply)]);
    return await control.keyspaces.mapAfter(name, after, signal);
  },

  "GET /keyspaces/:name/history": ({ params, query }) => control.keyspaces.history(params.name, query),

  "GET /keyspaces/:name/route": ({ params, query }) => control.keyspaces.route(params.name, query.key),

  "POST /keyspaces/:name/routing": (request) =>
    control.operations.request("change-routing", {
      ...request.query,
      keyspace: request.params.name,
      id: resourceId(request),
      request: request.body,
    }),

  "POST /keyspaces/:name/home": ({ params, body }) =>
    control.operations.request("change-home", { keyspace: params.name, ...body }),
});

/** How one node's copy of the reference tables stands. */
const showReference = ({ id, from, to, goal, phase, held, progress, error }: Feed): ReferenceView => ({
  id,
  home: from,
  node: to,
  current: held && goal === "move" && phase === "catch-up" && !error,
  ending: goal === "cancel",
  lagBytes: (held && progress?.lagBytes) || null,
  waitingFor: held ? (progress?.waitingFor ?? null) : "a worker",
  error,
});

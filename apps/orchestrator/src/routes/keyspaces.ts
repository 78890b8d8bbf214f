import type { keyspaceRoutes, ReferenceView } from "@reshard/contract";
import type { Control, Feed } from "@reshard/control";
import { applyChange, siblingsOf } from "@reshard/shardmap";
import {
  changeHome,
  changeLayout,
  register,
  rehearse,
  reshape,
  resolveChange,
  unregister,
  warnOfLocalTables,
} from "@reshard/worker";
import type { Handlers } from "../http/handlers.ts";
import { disconnectSignal, pageOf } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";

const LONG_POLL_MS = 25_000;

export const keyspaceHandlers = (
  control: Control,
  closing: AbortSignal,
): Handlers<typeof keyspaceRoutes> => ({
  async "POST /keyspaces"({ body }, reply) {
    if (body.dryRun) return rehearse(control, body);
    reply.status(201);
    return register(control, body);
  },

  "GET /keyspaces": async ({ query }) => pageOf(await control.keyspaces.list(), query),

  "GET /keyspaces/:name": ({ params }) => control.keyspaces.get(params.name),

  async "PATCH /keyspaces/:name"({ params: { name }, body: { layout, description } }) {
    if (layout) await changeLayout(control, name, layout);
    return description === undefined
      ? control.keyspaces.get(name)
      : control.keyspaces.describe(name, description);
  },

  "DELETE /keyspaces/:name": ({ params, query }) => unregister(control, params.name, query.force),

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

  async "POST /keyspaces/:name/routing"(request) {
    const [{ name }, { generation, dryRun }, id] = [request.params, request.query, resourceId(request)];
    // The map is read first. If an earlier try under the same id is published between the two reads, this
    // try is left with a stale generation and is refused, and does not make the change twice.
    const map = await control.keyspaces.map(name);
    const made = await control.keyspaces.changes.withId(name, id);
    if (made) return { change: made, apart: [], map: await control.keyspaces.map(name) };
    const change = await resolveChange(control, name, request.body);
    if (!dryRun)
      return {
        change,
        apart: [],
        map: await reshape(control, name, change, generation ?? map.generation ?? 1, id),
      };
    const apart = siblingsOf(map, change).filter(
      (group) => new Set(group.map((id) => map.shards[id]?.node)).size > 1,
    );
    return { change, apart, map: apart.length > 0 ? null : applyChange(map, change) };
  },

  async "POST /keyspaces/:name/home"({ params, body: { node, ...options } }) {
    const { layout } = await control.keyspaces.get(params.name);
    const pauseMs = await changeHome(control, params.name, node, options);
    if (pauseMs === null) return { home: node, pauseMs, warnings: [] };
    return { home: node, pauseMs: Math.round(pauseMs), warnings: warnOfLocalTables(layout) };
  },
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

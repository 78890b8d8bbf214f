import type { holdRoutes, sidecarRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { type Handlers, pageOf } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";

const LONG_POLL_MS = 1000;
/** A paused sidecar asks again this often, as no notification tells that a pause has run out. */
const PAUSED_POLL_MS = 25;

export const holdHandlers = ({ holds, keyspaces }: Control): Handlers<typeof holdRoutes> => ({
  async "POST /holds"(request, reply) {
    const id = resourceId(request);
    if (request.body.keyspace) await keyspaces.get(request.body.keyspace);
    await holds.take({ id, ...request.body });
    reply.header("location", `/holds/${id}`);
    return holds.get(id);
  },

  "GET /holds": async ({ query }) => pageOf(await holds.list(), query),

  "PUT /holds/:id": ({ params }) => holds.renew(params.id),

  async "DELETE /holds/:id"({ params }) {
    const hold = await holds.get(params.id);
    await holds.release(hold.id);
    return hold;
  },
});

export const sidecarHandlers = (
  { sidecars, keyspaces }: Control,
  closing: AbortSignal,
): Handlers<typeof sidecarRoutes> => ({
  async "PUT /sidecars/:id"({ params, body }) {
    const report = { id: params.id, ...body };
    await keyspaces.get(report.keyspace);
    await sidecars.report(report);
    const timeoutMs = report.paused.length > 0 ? PAUSED_POLL_MS : LONG_POLL_MS;
    return sidecars.orders(report, closing.aborted ? closing : AbortSignal.timeout(timeoutMs));
  },

  "GET /sidecars": async ({ query }) =>
    (await sidecars.list(query)).map(({ id, name, keyspace, silent, awaited, version, problem, seenAt }) => {
      const state = silent ? "silent" : problem === null ? "ready" : "failing";
      return { id, name, keyspace, state, awaited, version, problem, seenAt };
    }),
});

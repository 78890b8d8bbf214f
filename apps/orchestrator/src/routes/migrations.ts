import type { migrationRoutes } from "@reshard/contract";
import type { Control } from "@reshard/control";
import type { Handlers } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";

export const migrationHandlers = (
  control: Control,
  closing: AbortSignal,
): Handlers<typeof migrationRoutes> => ({
  async "POST /keyspaces/create"({ body }, reply) {
    const creation = await control.operations.request("create-keyspace", body, closing);
    if (creation.created) reply.status(201);
    return creation;
  },

  async "POST /keyspaces/:name/migrations"(request, reply) {
    const { files, dryRun, ...options } = request.body;
    const run = { keyspace: request.params.name, files, options };
    const preview = control.operations.request("preview-migrations", run);
    if (dryRun) return preview;
    // A cutover may have committed on the nodes and not yet be in the map. The run checks again under its hold.
    await preview.catch((error) => error.code === "ownership-mismatch" || Promise.reject(error));
    reply.status(202);
    return control.migrations.create({ ...run, id: resourceId(request) });
  },

  "GET /keyspaces/:name/drift": ({ params, query }) =>
    control.operations.request("report-drift", { keyspace: params.name, page: query }),

  "GET /migrations": ({ query }) => control.migrations.list(query),

  "GET /migrations/:id": ({ params }) => control.migrations.get(params.id),

  "POST /migrations/:id/cancel": ({ params }) => control.migrations.cancel(params.id),
});

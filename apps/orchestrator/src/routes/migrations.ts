import type { MigrationPreview } from "@reshard/contract";
import { type migrationRoutes, somePlaces } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { prepare, reportDrift } from "@reshard/worker";
import type { Handlers } from "../http/handlers.ts";
import { resourceId } from "../http/idempotency.ts";
import { createKeyspace } from "./create-keyspace.ts";

export const migrationHandlers = (
  control: Control,
  closing: AbortSignal,
): Handlers<typeof migrationRoutes> => ({
  async "POST /keyspaces/create"({ body }, reply) {
    const creation = await createKeyspace(control, body, closing);
    if (creation.created) reply.status(201);
    return creation;
  },

  async "POST /keyspaces/:name/migrations"(request, reply) {
    const { files, dryRun, ...options } = request.body;
    const run = { keyspace: request.params.name, files, options };
    if (dryRun) return preview(await prepare(control, run));
    // A cutover may have committed on the nodes and not yet be in the map. The run checks again under its hold.
    await prepare(control, run).catch(
      (error) => error.code === "ownership-mismatch" || Promise.reject(error),
    );
    reply.status(202);
    return control.migrations.create({ ...run, id: resourceId(request) });
  },

  "GET /keyspaces/:name/drift": ({ params, query }) => reportDrift(control, params.name, query),

  "GET /migrations": ({ query }) => control.migrations.list(query),

  "GET /migrations/:id": ({ params }) => control.migrations.get(params.id),

  "POST /migrations/:id/cancel": ({ params }) => control.migrations.cancel(params.id),
});

function preview({ migrations, targets }: Awaited<ReturnType<typeof prepare>>): MigrationPreview {
  const lacks = targets.flatMap(({ name, lacks }) => lacks.map((migration) => ({ migration, name })));
  const lacking = Map.groupBy(lacks, ({ migration }) => migration);
  return {
    pending: migrations.flatMap((migration) => {
      const on = somePlaces(lacking.get(migration)?.map(({ name }) => name) ?? []);
      return on.count > 0 ? { name: migration.name, transactions: migration.steps.length, on } : [];
    }),
  };
}

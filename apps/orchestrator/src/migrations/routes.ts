import {
  driftSchema,
  type MigrationPreview,
  type MigrationRun,
  migrationPreviewSchema,
  migrationRequest,
  migrationRunSchema,
  named,
  nameSchema,
  somePlaces,
} from "@reshard/contract";
import type { Control } from "@reshard/control";
import { prepare, reportDrift } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { resourceId } from "../http/idempotency.ts";
import { pageSchema } from "../http/paging.ts";

const page = pageSchema();
const identified = z.strictObject({ id: z.uuid() });

export function migrationRoutes(api: Api, control: Control): void {
  const { migrations } = control;

  api.post(
    "/keyspaces/:name/migrations",
    {
      schema: {
        description: "Start applying SQL migrations to every shard, or with dryRun list what is pending.",
        params: named,
        body: migrationRequest,
        response: { 200: migrationPreviewSchema, 202: migrationRunSchema },
      },
    },
    async (request, reply): Promise<MigrationRun | MigrationPreview> => {
      const { files, dryRun, ...options } = request.body;
      const run = { keyspace: request.params.name, files, options };
      if (dryRun) return preview(await prepare(control, run));
      // A cutover may be between the nodes and the map just now. The run looks again under its hold.
      await prepare(control, run).catch(
        (error) => error.code === "ownership-mismatch" || Promise.reject(error),
      );
      const made = await migrations.create({ ...run, id: resourceId(request) });
      reply.status(202);
      return made;
    },
  );

  api.get(
    "/keyspaces/:name/drift",
    {
      schema: {
        description: "Compare the shards' migrations and definitions.",
        params: named,
        querystring: page,
        response: { 200: driftSchema },
      },
    },
    ({ params, query }) => reportDrift(control, params.name, query),
  );

  api.get(
    "/migrations",
    {
      schema: {
        description: "List the migration runs, newest first.",
        querystring: page.extend({ keyspace: nameSchema.optional() }),
        response: { 200: z.array(migrationRunSchema) },
      },
    },
    ({ query }): Promise<MigrationRun[]> => migrations.list(query),
  );

  api.get(
    "/migrations/:id",
    {
      schema: {
        description: "Show a migration run.",
        params: identified,
        response: { 200: migrationRunSchema },
      },
    },
    ({ params }): Promise<MigrationRun> => migrations.get(params.id),
  );

  api.post(
    "/migrations/:id/cancel",
    {
      schema: {
        description: "Stop a migration run. What has committed stays.",
        params: identified,
        response: { 200: migrationRunSchema },
      },
    },
    ({ params }): Promise<MigrationRun> => migrations.cancel(params.id),
  );
}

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

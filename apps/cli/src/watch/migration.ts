import type { MigrationRun } from "@reshard/contract";
import { type ApiClient, path } from "../client.ts";
import { runLine } from "../describe-migration.ts";
import { errorLines } from "../print.ts";
import { bar } from "./bar.ts";
import type { Watched } from "./index.ts";

export const watchedMigration = (client: ApiClient, id: string): Watched<MigrationRun> => ({
  noun: "migration",
  read: () => client.get(path`/migrations/${id}`),
  atRest: ({ finishedAt }) => Boolean(finishedAt),
  view: (run) => ({
    frame: (columns) => [
      runLine(run),
      ...(run.progress?.total ? [`  ${bar(run.progress.done / run.progress.total, columns)}`] : []),
    ],
    steps: () => [{ key: id, text: runLine(run) }],
  }),
  heading: ({ keyspace }) => [`run ${id} on ${keyspace}`],
  ending: ({ error }) => (error ? errorLines(error) : []),
  failed: ({ state }) => state !== "done",
});

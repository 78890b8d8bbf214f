import type { MigrationRun } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap/error";
import type { Command } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { describeDrift, describePreview, describeRun, describeRuns, runLine } from "../describe/migration.ts";
import { exitOnFindings } from "../failure.ts";
import { readSqlFiles } from "../files/sql.ts";
import { list, wholeNumber } from "../options.ts";
import { errorLines } from "../print.ts";
import { bar } from "../watch/bars.ts";
import { type Watched, watch } from "../watch/watch.ts";

async function readLayout(file: string, keyspace: string): Promise<unknown> {
  const { name = keyspace, layout } = await (await import("../files/keyspace.ts")).readKeyspaceFile(file);
  if (layout && name === keyspace) return layout;
  throw new ReshardError(
    "invalid-file",
    `${file} has no layout for ${keyspace}`,
    "Use the file that made the keyspace.",
  );
}

export function addMigrateCommands(program: Command): void {
  const watchRun = (run: MigrationRun) => watch(program, watchedMigration(run.id), run);

  program
    .command("migrate <keyspace> <paths...>")
    .description("apply SQL files, or folders of them, to every shard that lacks them")
    .option("-f, --file <file>", "rows: the keyspace's file, with the classes of new tables")
    .option("--role <name>", "run the SQL as this role, not as the tables' owner")
    .option("--canary <name>", "the schema, or for rows the node, that goes first")
    .option("--concurrency <count>", "how many are migrated at once (4)", wholeNumber)
    .option("--lock-timeout-ms <ms>", "how long one try may wait for a lock (250)", wholeNumber)
    .option("--retry-for-ms <ms>", "for how long a blocked migration is tried again (300000)", wholeNumber)
    .option("--mark-applied", "record the files without running them")
    .option("--only <names>", "with --mark-applied: only on these schemas or nodes", list)
    .option("--accept-changed", "take an edited file for the one that was applied")
    .option("--dry-run", "only check the files, and list what is pending")
    .option("--no-watch", "return once the run has started")
    .action(async (keyspace, paths, { file, watch: watching, ...options }) => {
      const body = {
        ...options,
        files: await readSqlFiles(paths),
        layout: file && (await readLayout(file, keyspace)),
      };
      const run = await api("POST /keyspaces/:name/migrations", { name: keyspace, body });
      if ("pending" in run) return answer(program, run, describePreview);
      await (watching ? watchRun(run) : answer(program, run, describeRun));
    });

  const migration = program
    .command("migration")
    .description("runs of `reshard migrate`, and what they have left");

  paged(migration.command("drift <keyspace>"))
    .description("show which shards lack a migration or differ in their definition")
    .action(async (keyspace, query) => {
      const drift = await api("GET /keyspaces/:name/drift", { name: keyspace, query });
      exitOnFindings(!drift.inStep);
      await answer(program, drift, describeDrift);
    });

  paged(migration.command("list"))
    .description("list the runs, newest first")
    .option("--keyspace <name>", "only this keyspace's")
    .action((query) => answerPage(program, client().page("GET /migrations", { query }), describeRuns));

  const verb = (name: string, description: string) =>
    migration.command(`${name} <id>`).description(description);

  verb("show", "show one run").action((id) =>
    answer(program, api("GET /migrations/:id", { id }), describeRun),
  );
  verb("watch", "follow a run to its end").action(async (id) =>
    watchRun(await api("GET /migrations/:id", { id })),
  );
  asksFirst(verb("cancel", "stop a run; what has committed stays"), () => [
    "This stops the run. The shards then differ until it is run again.",
  ]).action((id) => answer(program, api("POST /migrations/:id/cancel", { id }), describeRun));
}

const watchedMigration = (id: string): Watched<MigrationRun> => ({
  noun: "migration",
  read: () => api("GET /migrations/:id", { id }),
  hasStopped: ({ finishedAt }) => Boolean(finishedAt),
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

import type { RunOptions, RunProgress } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { applyMigrations, canaryFirst, findPending, inStages } from "@reshard/node";
import { type MigrationFile, readMigrations } from "@reshard/postgres";
import { type Finding, type Layout, refuse } from "@reshard/shardmap";
import { sum } from "@reshard/units";
import { migrateRows } from "./rows/migrate.ts";
import { schemaPlace } from "./schema-place.ts";
import { survey, type Target } from "./survey.ts";

interface Request {
  keyspace: string;
  files: MigrationFile[];
  options: RunOptions;
}

/** Reads the files and the nodes, and refuses what can be refused without running anything. */
export async function prepare(control: Control, { keyspace, files, options }: Request) {
  const [map, migrations] = [await control.keyspaces.map(keyspace), await readMigrations(files)];
  const all = await survey(control, map);
  checkOptions(all, map.layout, options);
  return { layout: map.layout, migrations, targets: findPending(all, migrations, options) };
}

/** The whole run. It starts from what the nodes have recorded, so resuming is the same as starting. */
export async function migrate(
  control: Control,
  request: Request,
  signal: AbortSignal,
  report: (progress: RunProgress) => void,
): Promise<void> {
  const { keyspace } = request;
  const { layout, migrations, targets } = await prepare(control, request);
  const total = sum(targets, ({ lacks }) => lacks.length);
  const progress: RunProgress = { done: 0, total, waitingFor: null };
  report(progress);
  const options = {
    ...request.options,
    signal,
    applied: () => report(Object.assign(progress, { done: progress.done + 1 })),
    waiting: (waitingFor: string | null) => report(Object.assign(progress, { waitingFor })),
  };
  if (layout.kind === "rows") return migrateRows(control, keyspace, targets, migrations, options);
  const lacking = targets.filter(({ lacks }) => lacks.length > 0);
  await inStages(canaryFirst(lacking, options.canary), options.concurrency, (target) =>
    applyMigrations(schemaPlace(keyspace, target), target.lacks, options),
  );
}

function checkOptions(targets: Target[], layout: Layout, options: RunOptions): void {
  const names = new Set(targets.map(({ name }) => name));
  const noun = layout.kind === "rows" ? "a node that has the keyspace's tables" : "a schema of the keyspace";
  const invalid = (object: string, fault: string, hint: string): Finding => ({
    code: "invalid-request",
    object,
    message: `${object} ${fault}.`,
    hint,
  });
  refuse([
    ...[options.canary ?? [], options.only ?? []]
      .flat()
      .filter((name) => !names.has(name))
      .map((name) => invalid(name, `is not ${noun}`, "Check the name.")),
    ...(options.layout && layout.kind !== "rows"
      ? [invalid("layout", "is only for a keyspace of the rows layout", "Leave it out.")]
      : []),
  ]);
}

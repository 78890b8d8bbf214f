import { type Control, isConnectionError, type RunOptions, type RunProgress } from "@reshard/control";
import { type MigrationFile, readMigrations } from "@reshard/postgres";
import { sum } from "@reshard/units";
import { applyMigrations } from "./node/apply.ts";
import { checkOptions, findPending } from "./pending.ts";
import { migrateRows } from "./rows/migrate.ts";
import { schemaPlace } from "./schema-place.ts";
import { canaryFirst, inStages } from "./stages.ts";
import { survey } from "./survey.ts";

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
    isConnectionError,
    applied: () => report(Object.assign(progress, { done: progress.done + 1 })),
    waiting: (waitingFor: string | null) => report(Object.assign(progress, { waitingFor })),
  };
  if (layout.kind === "rows") return migrateRows(control, keyspace, targets, migrations, options);
  const lacking = targets.filter(({ lacks }) => lacks.length > 0);
  await inStages(canaryFirst(lacking, options.canary), options.concurrency, (target) =>
    applyMigrations(schemaPlace(keyspace, target), target.lacks, options),
  );
}

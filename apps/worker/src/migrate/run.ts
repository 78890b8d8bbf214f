import type { MoveError, RunProgress, RunState } from "@reshard/contract";
import { follow } from "@reshard/control";
import { stackOfBug } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { OperationContext } from "../runner/handlers.ts";
import { migrate } from "./migrate.ts";

/** Outlasts a runner's lease, so that no cutover slips in while another runner takes over. */
const HOLD_MS = 60_000;
const REPORT_EVERY_MS = 500;

/** Carries out a recorded run under a hold on the keyspace's cutovers, and records how it ended. */
export async function runMigrations(id: string, { control, signal, log }: OperationContext): Promise<void> {
  const { migrations, holds, changes } = control;
  const run = await migrations.begin(id);
  if (!run) return;
  const hold = {
    id: `migration-${id}`,
    keyspace: run.keyspace,
    reason: `migration run ${id}`,
    ttlMs: HOLD_MS,
  };
  const unwanted = new AbortController();
  if (run.cancelRequested) unwanted.abort();
  let progress: RunProgress | null = run.progress;

  const work = async () => {
    unwanted.signal.throwIfAborted();
    await holds.take(hold);
    const reporter = follow("a migration's report", changes.watch(["migration_runs"], id), log, async () => {
      if (await migrations.report(id, progress)) await holds.take(hold);
      else unwanted.abort();
      return REPORT_EVERY_MS;
    });
    await migrate(control, run, AbortSignal.any([signal, unwanted.signal]), (now) => {
      progress = now;
    }).finally(() => reporter.close());
  };

  let [state, error]: [RunState, MoveError | null] = ["done", null];
  try {
    await work();
  } catch (fault) {
    // Another runner goes on under the same hold. If one has already finished, this one may have taken it again.
    if (signal.aborted) return (await migrations.get(id)).finishedAt ? holds.release(hold.id) : undefined;
    if (unwanted.signal.aborted) state = "cancelled";
    else {
      [state, error] = ["failed", describe(fault)];
      log.warn(
        { run: id, code: error.code, reason: error.message, stack: stackOfBug(fault) },
        "a migration run failed",
      );
    }
  }
  await holds.release(hold.id);
  await migrations.finish(id, state, progress && { ...progress, waitingFor: null }, error);
}

/** Rethrows a fault of the control database, after which the run goes on. */
function describe(fault: unknown): MoveError {
  if (fault instanceof ReshardError) {
    const { code, message, hint, findings } = fault;
    return { code, message, hint, findings };
  }
  if (!(fault instanceof TypeError)) throw fault;
  return { code: "internal", message: fault.message, hint: "This is a bug in reshard. Please report it." };
}

import type { RunProgress } from "@reshard/contract";
import { type Closable, type Control, repeat, type TakenRun, Tasks } from "@reshard/control";
import { messageOf, stackOfBug } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { together } from "../background.ts";
import { migrate } from "./migrate.ts";

/** Outlasts a runner's lease, so that no cutover slips in while another takes over. */
const holdMs = 60_000;
const restMs = 2000;

/** Takes up every run that has no live runner. */
export function startMigrationRunner(control: Control, log: Logger): Closable {
  const running = new Tasks();
  const loop = repeat("the migration runner", 250, log, async (closing) => {
    for (const id of await control.migrations.waiting()) {
      const run = running.has(id) ? undefined : await control.migrations.take(id);
      if (!run) continue;
      running.spawn(
        id,
        () => carryOut(control, run, closing, log),
        (error) => log.warn({ run: id, reason: messageOf(error) }, "a migration run will be taken up again"),
      );
    }
  });
  return together([loop], running);
}

async function carryOut(control: Control, run: TakenRun, closing: AbortSignal, log: Logger): Promise<void> {
  const { migrations, holds } = control;
  const hold = {
    id: `migration-${run.id}`,
    keyspace: run.keyspace,
    reason: `migration run ${run.id}`,
    ttlMs: holdMs,
  };
  const stop = new AbortController();
  const signal = AbortSignal.any([closing, stop.signal]);
  let progress: RunProgress | null = run.progress;
  const lease = repeat("a migration's lease", 300, log, async () => {
    const word = await migrations.report(run, progress);
    if (word !== "go on") stop.abort(word);
  });
  let renewal: Closable | undefined;
  let fault: unknown;
  try {
    if (run.cancelRequested) stop.abort("cancel");
    signal.throwIfAborted();
    await holds.take(hold);
    renewal = repeat("a migration's hold", restMs, log, () => holds.take(hold));
    await migrate(control, run, signal, (now) => {
      progress = now;
    });
  } catch (error) {
    fault = error;
  }
  await Promise.all([lease.close(), renewal?.close()]);

  if ((await migrations.report(run, progress)) === "deposed") {
    // The hold is its successor's, unless that has finished and this runner has woken and taken it again.
    if ((await migrations.get(run.id)).finishedAt) await holds.release(hold.id);
    return;
  }
  const cancelled = fault !== undefined && stop.signal.reason === "cancel";
  if (fault && !cancelled) {
    if (signal.aborted) return migrations.release(run);
    // The control database has failed. The lease lapses, and the run goes on when it is back.
    if (!(fault instanceof ReshardError || fault instanceof TypeError)) throw fault;
  }
  await holds.release(hold.id);
  const error = fault && !cancelled ? describe(fault as Error) : null;
  if (error)
    log.warn(
      { run: run.id, code: error.code, reason: error.message, stack: stackOfBug(fault) },
      "a migration run failed",
    );
  const last = progress && { ...progress, waitingFor: null };
  await migrations.finish(run, cancelled ? "cancelled" : error ? "failed" : "done", last, error);
}

function describe(fault: Error) {
  const {
    code = "internal",
    hint = "This is a bug in reshard. Please report it.",
    findings,
  } = fault as Partial<ReshardError>;
  return { code, message: fault.message, hint, findings };
}

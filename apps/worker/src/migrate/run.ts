import { setTimeout as sleep } from "node:timers/promises";
import {
  type MigrationPreview,
  type MoveError,
  plainError,
  type RunProgress,
  type RunState,
  somePlaces,
} from "@reshard/contract";
import { type Control, follow, type RunRequest } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { type ApplyOptions, emitMarker, findPending, hasConfirmed, moveNames, onNode } from "@reshard/node";
import { readMigrations, stackOfBug } from "@reshard/postgres";
import { finding, ReshardError, refuse } from "@reshard/shardmap";
import { sum } from "@reshard/units";
import { changeLayout } from "../keyspaces/register.ts";
import type { OperationContext } from "../runner/handlers.ts";

/** Outlasts a runner's lease, so that no cutover slips in while another runner takes over. */
const HOLD_MS = 60_000;
const REPORT_EVERY_MS = 500;

/**
 * Carries out a recorded run under a hold on the keyspace's cutovers, and records how it ended. It starts from what
 * the nodes have on record, so resuming is the same as starting.
 */
export async function runMigrations(id: string, { control, signal, log }: OperationContext): Promise<void> {
  const { migrations: runs, holds, changes } = control;
  const run = await runs.begin(id);
  if (!run) return;
  const { keyspace } = run;
  const hold = { id: `migration-${id}`, keyspace, reason: `migration run ${id}`, ttlMs: HOLD_MS };
  const unwanted = new AbortController();
  if (run.cancelRequested) unwanted.abort();
  let { progress } = run;

  const migrate = async () => {
    const { layout, migrations, places } = await prepare(control, run);
    const total = sum(places, ({ lacks }) => lacks.length);
    const current: RunProgress = { done: 0, total, waitingFor: null };
    progress = current;
    const options = {
      ...run.options,
      signal: AbortSignal.any([signal, unwanted.signal]),
      applied: () => void current.done++,
      waiting: (waitingFor: string | null) => void Object.assign(current, { waitingFor }),
    };
    await layout.migrations.apply(places, migrations, {
      ...options,
      fleet: control,
      changeLayout: (wanted) => changeLayout(control, keyspace, wanted),
      awaitReferences: (node) => awaitFeed(control, keyspace, node, options),
    });
  };

  let [state, error]: [RunState, MoveError | null] = ["done", null];
  try {
    unwanted.signal.throwIfAborted();
    await holds.take(hold);
    const reporter = follow("a migration's report", changes.watch(["migration_runs"], id), log, async () => {
      if (await runs.report(id, progress)) await holds.take(hold);
      else unwanted.abort();
      return REPORT_EVERY_MS;
    });
    await migrate().finally(() => reporter.close());
  } catch (fault) {
    // Another runner goes on under the same hold. If one has already finished, this one may have taken it again.
    if (signal.aborted) return (await runs.get(id)).finishedAt ? holds.release(hold.id) : undefined;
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
  await runs.finish(id, state, progress && { ...progress, waitingFor: null }, error);
}

/** Rethrows a fault of the control database, after which the run goes on. */
function describe(fault: unknown): MoveError {
  if (fault instanceof ReshardError) return plainError(fault);
  if (!(fault instanceof TypeError)) throw fault;
  return { code: "internal", message: fault.message, hint: "This is a bug in reshard. Please report it." };
}

/** Lists what a run would apply, or refuses it. */
export async function previewMigrations(control: Control, request: RunRequest): Promise<MigrationPreview> {
  const { migrations, places } = await prepare(control, request);
  const lacks = places.flatMap(({ name, lacks }) => lacks.map((migration) => ({ migration, name })));
  const lacking = Map.groupBy(lacks, ({ migration }) => migration);
  return {
    pending: migrations.flatMap((migration) => {
      const on = somePlaces(lacking.get(migration)?.map(({ name }) => name) ?? []);
      return on.count > 0 ? { name: migration.name, transactions: migration.steps.length, on } : [];
    }),
  };
}

/** Reads the files and the nodes, and refuses what can be refused without running anything. */
async function prepare(control: Control, { keyspace, files, options }: RunRequest) {
  const [map, migrations] = [await control.keyspaces.map(keyspace), await readMigrations(files)];
  const layout = layoutOf(keyspace, map);
  const all = await layout.migrations.findPlaces(map, control);
  const names = new Set(all.map(({ name }) => name));
  const invalid = (object: string, fault: string, hint: string) =>
    finding("invalid-request", object, `${object} ${fault}.`, hint);
  refuse([
    ...[options.canary ?? [], options.only ?? []]
      .flat()
      .filter((name) => !names.has(name))
      .map((name) => invalid(name, `is not ${layout.migrations.placeNoun}`, "Check the name.")),
    ...(options.layout && !layout.registration.planChange
      ? [invalid("layout", "is only for a keyspace of the rows layout", "Leave it out.")]
      : []),
  ]);
  return { layout, migrations, places: findPending(all, migrations, options) };
}

/** Waits until the node has all that was written to the reference tables by now, as what follows may rely on it. */
async function awaitFeed(
  control: Pick<Control, "nodes" | "feeds">,
  keyspace: string,
  node: string,
  options: ApplyOptions,
) {
  const findFeed = async () =>
    (await control.feeds.list()).find(
      (feed) => feed.keyspace === keyspace && feed.to === node && feed.goal === "move",
    );
  let feed = await findFeed();
  if (!feed) return;
  const home = await control.nodes.address(feed.from);
  const marker = await onNode(home, emitMarker);
  const giveUpAt = performance.now() + Math.max(options.retryForMs, 30_000);
  for (; feed; feed = await findFeed()) {
    const slot = moveNames(feed.id).stream("forward");
    const isCurrent =
      feed.phase === "catch-up" && (await onNode(home, (client) => hasConfirmed(client, slot, marker)));
    if (isCurrent) break;
    const what = `the reference tables to reach ${node}`;
    if (performance.now() > giveUpAt) {
      const hint = "See why with `reshard keyspace references`, and run it again.";
      throw new ReshardError("migration-blocked", `Gave up waiting for ${what}.`, hint);
    }
    options.waiting(what);
    await sleep(100, undefined, { signal: options.signal });
  }
  options.waiting(null);
}

import { setTimeout as sleep } from "node:timers/promises";
import { type MigrationPreview, type RunOptions, type RunProgress, somePlaces } from "@reshard/contract";
import type { Control, RunRequest } from "@reshard/control";
import type { Layout, MigrationTarget } from "@reshard/layouts";
import { layoutOf } from "@reshard/layouts";
import type { ApplyOptions } from "@reshard/node";
import { emitMarker, findPending, hasConfirmed, moveNames, onNode } from "@reshard/node";
import { readMigrations } from "@reshard/postgres";
import { type Finding, finding, ReshardError, refuse } from "@reshard/shardmap";
import { sum } from "@reshard/units";
import { changeLayout } from "../keyspaces/register.ts";

/** Reads the files and the nodes, and refuses what can be refused without running anything. */
async function prepare(control: Control, { keyspace, files, options }: RunRequest) {
  const [map, migrations] = [await control.keyspaces.map(keyspace), await readMigrations(files)];
  const layout = layoutOf(keyspace, map);
  const all = await layout.migrations.findTargets(map, control);
  checkOptions(all, layout, options);
  return { layout, migrations, targets: findPending(all, migrations, options) };
}

/** Lists what a run would apply, or refuses it. */
export async function previewMigrations(control: Control, request: RunRequest): Promise<MigrationPreview> {
  const { migrations, targets } = await prepare(control, request);
  const lacks = targets.flatMap(({ name, lacks }) => lacks.map((migration) => ({ migration, name })));
  const lacking = Map.groupBy(lacks, ({ migration }) => migration);
  return {
    pending: migrations.flatMap((migration) => {
      const on = somePlaces(lacking.get(migration)?.map(({ name }) => name) ?? []);
      return on.count > 0 ? { name: migration.name, transactions: migration.steps.length, on } : [];
    }),
  };
}

/** The whole run. It starts from what the nodes have recorded, so resuming is the same as starting. */
export async function migrate(
  control: Control,
  request: RunRequest,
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
  await layout.migrations.apply(targets, migrations, {
    ...options,
    fleet: control,
    changeLayout: (wanted) => changeLayout(control, keyspace, wanted),
    awaitReferences: (node) => awaitFeed(control, keyspace, node, options),
  });
}

function checkOptions(targets: MigrationTarget[], layout: Layout, options: RunOptions): void {
  const names = new Set(targets.map(({ name }) => name));
  const invalid = (object: string, fault: string, hint: string): Finding =>
    finding("invalid-request", object, `${object} ${fault}.`, hint);
  refuse([
    ...[options.canary ?? [], options.only ?? []]
      .flat()
      .filter((name) => !names.has(name))
      .map((name) => invalid(name, `is not ${layout.migrations.targetNoun}`, "Check the name.")),
    ...(options.layout && !layout.registration.planChange
      ? [invalid("layout", "is only for a keyspace of the rows layout", "Leave it out.")]
      : []),
  ]);
}

/** Waits until the node has all that was written to the reference tables by now, as what follows may rely on it. */
async function awaitFeed(control: Control, keyspace: string, node: string, options: ApplyOptions) {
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

import type { RunOptions } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { readSharding, referenceTables } from "@reshard/layouts";
import type { Pending } from "@reshard/node";
import {
  type ApplyOptions,
  applyMigrations,
  canaryFirst,
  inStages,
  onNode,
  type RowsKeyspace,
} from "@reshard/node";
import type { Migration } from "@reshard/postgres";
import { changeLayout } from "../../keyspaces/rows/change.ts";
import type { Target } from "../survey.ts";
import { readFitting } from "./fit.ts";
import { rowsPlace } from "./place.ts";
import { awaitFeed, writesAny } from "./references.ts";

/** One migration at a time on all nodes, as the next may rely on a new table's fence, or on reference rows. */
export async function migrateRows(
  control: Control,
  name: string,
  targets: Pending<Target>[],
  migrations: Migration[],
  options: RunOptions & ApplyOptions,
): Promise<void> {
  const readKeyspace = async () => {
    const { layout, routing, generation } = await control.keyspaces.map(name);
    return { name, layout, routing, generation } as RowsKeyspace;
  };
  const home = await control.nodeAddress((await readKeyspace()).layout.home ?? "");
  // Fences new tables and partitions, and gives each node a block of each new sequence.
  const settle = async () => {
    if (options.markApplied) return;
    const keyspace = await readKeyspace();
    const fitting = await onNode(home, (client) => readFitting(client, keyspace, options.layout));
    await changeLayout(control, name, fitting.keyspace.layout);
  };

  const due = migrations.filter((migration) => targets.some(({ lacks }) => lacks.includes(migration)));
  // An earlier run may have ended between a migration's last commit and this.
  const [next] = due;
  if (!next || targets.every(({ record }) => !record.some((entry) => entry.name === next.name)))
    await settle();

  for (const migration of due) {
    const keyspace = await readKeyspace();
    const fleet = { keyspace, wanted: options.layout, isSpread: targets.length > 1 };
    const sharding = await onNode(home, (client) => readSharding(client, keyspace));
    const fromHome = !options.markApplied && writesAny(migration, referenceTables(sharding));
    // Owners go before the nodes that copy from them, which could otherwise be sent rows that they now refuse.
    const lacking = targets
      .filter(({ lacks }) => lacks.includes(migration))
      .sort((a, b) => Number(a.holdsCopies) - Number(b.holdsCopies));
    const [canary, others] = canaryFirst(lacking, fromHome ? home.name : options.canary);
    const stages = [
      canary,
      ...[false, true].map((held) => others.filter(({ holdsCopies }) => holdsCopies === held)),
    ];
    await inStages(stages, options.concurrency, async (target) => {
      if (fromHome) await awaitFeed(control, name, target.name, options);
      await applyMigrations(rowsPlace(control, fleet, target), [migration], options);
    });
    // A node that is far behind, such as one that was down, differs from the others until its last migration.
    const isLevel = due
      .slice(due.indexOf(migration) + 1)
      .every((later) => targets.every(({ lacks }) => lacks.includes(later)));
    if (isLevel) await settle();
  }
}

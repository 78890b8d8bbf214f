import type pg from "pg";
import { hush } from "../receiver.ts";
import { areIntact } from "../stream/snapshot.ts";
import type { MovingTable } from "../table.ts";
import { pipeRows } from "./pipe.ts";

/** Deletes the target's rows `t` that meet any of the conditions. */
export async function deleteRows(target: pg.Client, table: MovingTable, conditions: string[]): Promise<void> {
  const { before, after } = hush(table);
  const deletes = conditions.map(
    (condition) => `delete from only ${table.onTarget.name} t where ${condition};`,
  );
  await target.query(before + deletes.join("") + after);
}

/** Copies the rows of the source's snapshot that meet each condition. False if the table was rewritten after it. */
export async function copyRows(
  source: pg.Client,
  target: pg.Client,
  table: MovingTable,
  conditions: string[],
): Promise<boolean> {
  // Rolling back to the savepoint lets go of the table's lock.
  await source.query("savepoint reading");
  const intact = await areIntact(source, [table.onSource.name]);
  if (intact) {
    const { before, after } = hush(table);
    await target.query(before);
    for (const condition of conditions) await pipeRows(source, target, table, condition);
    await target.query(after);
  }
  await source.query("rollback to reading; release reading");
  return intact;
}

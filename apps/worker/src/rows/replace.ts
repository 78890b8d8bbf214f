import type pg from "pg";
import { hush } from "../receiver.ts";
import { areIntact } from "../stream/snapshot.ts";
import type { MovingTable } from "../table.ts";
import { pipeRows } from "./pipe.ts";

/** Deletes the taker's rows `t` that meet any of the conditions. */
export async function deleteRows(taker: pg.Client, table: MovingTable, conditions: string[]): Promise<void> {
  const { before, after } = hush(table);
  const deletes = conditions.map(
    (condition) => `delete from only ${table.onTaker.name} t where ${condition};`,
  );
  await taker.query(before + deletes.join("") + after);
}

/** Copies the rows of the giver's snapshot that meet each condition. False if the table was rewritten after it. */
export async function copyRows(
  giver: pg.Client,
  taker: pg.Client,
  table: MovingTable,
  conditions: string[],
): Promise<boolean> {
  // Rolling back to the savepoint lets go of the table's lock.
  await giver.query("savepoint reading");
  const intact = await areIntact(giver, [table.onGiver.name]);
  if (intact) {
    const { before, after } = hush(table);
    await taker.query(before);
    for (const condition of conditions) await pipeRows(giver, taker, table, condition);
    await taker.query(after);
  }
  await giver.query("rollback to reading; release reading");
  return intact;
}

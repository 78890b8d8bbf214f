import { pipeline } from "node:stream/promises";
import { copyOut } from "@reshard/postgres";
import type pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import { asCollision, namingTable } from "../errors.ts";
import { areIntact } from "../snapshot.ts";
import { disableTriggers, type MovingTable } from "../table.ts";
import { columnList, columnsOf } from "./matching.ts";

/** Pipes the moving rows `t` that meet `condition` into the target's table, and returns how many there were. */
export async function pipeRows(
  source: pg.Client,
  target: pg.Client,
  table: MovingTable,
  condition: string,
): Promise<number> {
  const format = `(format ${table.binary ? "binary" : "text"})`;
  const select = `select ${columnsOf("t", table.stored)} from only ${table.onSource.name} t where ${table.onSource.moving(condition)}`;
  const sink = target.query(
    copyFrom(`copy ${table.onTarget.name} ${columnList(table.stored)} from stdin ${format}`),
  );
  await pipeline(copyOut(source, `copy (${select}) to stdout ${format}`), sink).catch((error) =>
    Promise.reject(asCollision(table, error) ?? namingTable(error, table)),
  );
  return sink.rowCount;
}

/** Deletes the target's rows `t` that meet any of the conditions. */
export async function deleteRows(target: pg.Client, table: MovingTable, conditions: string[]): Promise<void> {
  const { before, after } = disableTriggers(table);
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
    const { before, after } = disableTriggers(table);
    await target.query(before);
    for (const condition of conditions) await pipeRows(source, target, table, condition);
    await target.query(after);
  }
  await source.query("rollback to reading; release reading");
  return intact;
}

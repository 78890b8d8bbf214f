import { pipeline } from "node:stream/promises";
import { copyOut } from "@reshard/postgres";
import type pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import type { MovingTable } from "../table.ts";
import { asCollision } from "./collision.ts";
import { namingTable } from "./failure.ts";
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

import type { Progress } from "@reshard/contract";
import { copiedShare, counted } from "@reshard/units";
import { table } from "../print.ts";
import { bar } from "./bar.ts";

const MOST_TABLES = 6;

/** The unfinished tables first. */
export function tableBars(tables: Progress["tables"], columns: number): string[] {
  const shown =
    tables.length <= MOST_TABLES
      ? tables
      : tables.toSorted((a, b) => Number(a.done) - Number(b.done)).slice(0, MOST_TABLES);
  const rows = shown.map((one) => [
    `    ${one.table.length > 30 ? `…${one.table.slice(-29)}` : one.table}`,
    bar(copiedShare(one), columns),
    counted(one.rows, "row"),
  ]);
  const more = tables.length - shown.length;
  return [...table(rows), ...(more > 0 ? [`    and ${counted(more, "more table")}`] : [])];
}

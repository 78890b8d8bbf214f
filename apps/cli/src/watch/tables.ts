import type { Progress } from "@reshard/control";
import { count } from "@reshard/units";
import { table } from "../print.ts";
import { bar } from "./bar.ts";

const MOST_TABLES = 6;

/** The total is an estimate, so only the end of the work makes it whole. */
export const copied = ({ bytes, totalBytes }: { bytes: string; totalBytes: string }) =>
  Math.min(0.99, Number(bytes) / Math.max(1, Number(totalBytes)));

/** The unfinished tables first. */
export function tableBars(tables: Progress["tables"], columns: number): string[] {
  const shown =
    tables.length <= MOST_TABLES
      ? tables
      : tables.toSorted((a, b) => Number(a.done) - Number(b.done)).slice(0, MOST_TABLES);
  const rows = shown.map((one) => [
    `    ${one.table.length > 30 ? `…${one.table.slice(-29)}` : one.table}`,
    bar(one.done ? 1 : copied(one), columns),
    `${count(one.rows)} rows`,
  ]);
  const more = tables.length - shown.length;
  return [...table(rows), ...(more > 0 ? [`    and ${more} more tables`] : [])];
}

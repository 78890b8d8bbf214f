import type { Progress } from "@reshard/contract";
import { copiedShare, counted } from "@reshard/units";
import { table } from "../print.ts";

/** At 80 columns the figures of a copy still fit beside the bar. */
const widthFor = (columns: number) => (columns < 60 ? 8 : columns < 100 ? 12 : 24);

/** A bar and its percentage, for a share from 0 to 1. */
export function bar(share: number, columns: number): string {
  const width = widthFor(columns);
  const known = Math.min(1, Math.max(0, share || 0));
  return `${"█".repeat(Math.floor(known * width)).padEnd(width, "░")} ${`${Math.floor(known * 100)}%`.padStart(4)}`;
}

export const emptyBar = (columns: number): string => `${"░".repeat(widthFor(columns))}     `;

/** For work that has no measure: a block that travels. */
export function busyBar(columns: number): string {
  const width = widthFor(columns);
  const at = Math.floor(performance.now() / 200) % (width - 1);
  return `${`${"░".repeat(at)}▓▓`.padEnd(width, "░")}     `;
}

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

import type { MoveError } from "@reshard/contract";
import { type Finding, ReshardError } from "@reshard/shardmap/error";

type Cell = string | number | null | undefined;

/** Control characters, and those that reorder a line or break it. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Names and keys come from users' databases, and must not steer the terminal. The escapes are JSON's. */
export const printable = (text: string): string =>
  text.replace(UNSAFE, (char) => {
    const code = char.charCodeAt(0);
    return code < 0x20 ? JSON.stringify(char).slice(1, -1) : `\\u${code.toString(16).padStart(4, "0")}`;
  });

export const printLines = (lines: string[], stream: NodeJS.WritableStream = process.stdout): void =>
  void stream.write(lines.map((line) => `${printable(line)}\n`).join(""));

export function table(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell ?? "-"))));
  const width = (column: number) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = cells[0]?.map((_, column) => width(column)) ?? [];
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A table's columns by their headings. Each shows a field of the item, or what a function makes of it. */
type Columns<T> = Record<string, keyof T | ((item: T) => Cell)>;

/** Returns the way to print one item, or a list of them, as a table. */
export const tableOf =
  <T extends object>(columns: Columns<T>) =>
  (items: T | T[]): string[] => {
    const row = (item: T) =>
      Object.values(columns).map((cell) =>
        typeof cell === "function" ? cell(item) : String(item[cell] ?? "-"),
      );
    return table([Object.keys(columns), ...(Array.isArray(items) ? items : [items]).map(row)]);
  };

/** Nothing, if there are no rows. */
export const tableIfAny = (head: string[], rows: Cell[][]): string[] =>
  rows.length > 0 ? table([head, ...rows]) : [];

export const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

export const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ["", title, ...lines] : [];

export const percent = (part: number, whole: number): string =>
  `${((100 * part) / Math.max(1, whole)).toFixed(1)}%`;

export const findingLines = (findings: Finding[]): string[] =>
  findings.flatMap(({ code, object, message, hint }) => [`- ${code} (${object}): ${message}`, `  ${hint}`]);

export const warningLines = (warnings: Finding[]): string[] =>
  warnings.length > 0 ? ["Warnings:", ...findingLines(warnings)] : [];

export function errorLines({ code, message, hint, findings }: MoveError): string[] {
  const head = `error: ${message} [${code}]`;
  return findings && findings.length > 1 ? [head, ...findingLines(findings)] : [head, `hint: ${hint}`];
}

export function printFailure(error: unknown, json: boolean): void {
  const known = error instanceof ReshardError;
  const { code, message, hint, findings } = known
    ? error
    : new ReshardError("internal", String(error), "This is a fault of reshard.");
  const stack = !known && error instanceof Error ? (error.stack?.split("\n").slice(1) ?? []) : [];
  const failure = { code, message, hint, findings };
  printLines(json ? [JSON.stringify(failure)] : [...errorLines(failure), ...stack], process.stderr);
}

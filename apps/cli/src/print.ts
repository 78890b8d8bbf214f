import { type Finding, ReshardError } from "@reshard/shardmap";

type Cell = string | number | null | undefined;

/** Names and keys come from users' databases, and must not steer the terminal. */
export const printable = (text: string): string =>
  text.replace(/\p{Cc}/gu, (char) =>
    JSON.stringify(char)
      .slice(1, -1)
      .replace(/\p{Cc}/u, "?"),
  );

export const printLines = (lines: string[], stream: NodeJS.WritableStream = process.stdout): void =>
  void stream.write(lines.map((line) => `${printable(line)}\n`).join(""));

export function table(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => String(cell ?? "-")));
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

/** Sorted numbers as "0-3,7". */
export function ranges(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const number of numbers) {
    const run = runs.at(-1);
    if (run?.[1] === number - 1) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

export function size(bytes: string | number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(bytes))) / 10));
  return `${(Number(bytes) / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const count = (number: string | number): string => BigInt(number).toLocaleString("en-US");

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.ceil(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const findingLines = (findings: Finding[]): string[] =>
  findings.flatMap(({ code, object, message, hint }) => [`- ${code} (${object}): ${message}`, `  ${hint}`]);

export const warningLines = (warnings: Finding[]): string[] =>
  warnings.length > 0 ? ["Warnings:", ...findingLines(warnings)] : [];

export function errorLines({
  code,
  message,
  hint,
  findings,
}: Pick<ReshardError, "code" | "message" | "hint"> & { findings?: Finding[] | undefined }): string[] {
  const head = `error: ${message} [${code}]`;
  return findings && findings.length > 1 ? [head, ...findingLines(findings)] : [head, `hint: ${hint}`];
}

export function printFailure(error: unknown, json: boolean): void {
  if (!(error instanceof ReshardError)) console.error(error instanceof Error ? error.stack : error);
  else if (!json) printLines(errorLines(error), process.stderr);
  else
    console.error(
      JSON.stringify({
        code: error.code,
        message: error.message,
        hint: error.hint,
        findings: error.findings,
      }),
    );
}

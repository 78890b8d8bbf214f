import { type Finding, ReshardError } from "@reshard/shardmap";

export { count, duration, ranges, size } from "@reshard/units";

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

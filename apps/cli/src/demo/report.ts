import util from "node:util";
import type { Audit, Journal } from "@reshard/sandbox";
import { count } from "@reshard/units";
import { indented, printLines, table } from "../print.ts";

/** Node has styleText from 20.12. */
const styleText: typeof util.styleText = util.styleText ?? ((_style, text) => text);

export interface Moved {
  shard: number;
  pauseMs: number | null;
  /** From the request until the move was done, in milliseconds since the epoch. */
  since: number;
  until: number;
}

export function heading(text: string): void {
  console.log(`\n${styleText("bold", text)}`);
}

export const printTable = (rows: string[][]): void => printLines(indented(table(rows)));

/** Prints the figures and the verdict. Returns whether nothing was lost and no client saw an error. */
export function report(journal: Journal, audit: Audit, moves: Moved[]): boolean {
  const { acknowledged, failed, unknown } = journal.counts;
  const gaps = moves.map(
    ({ shard, since, until }) => journal.gaps({ shards: [shard], since, until })[0]?.ms ?? 0,
  );
  const usual = journal.gaps({ until: moves[0]?.since })[0]?.ms ?? 0;
  const pauses = moves.flatMap(({ pauseMs }) => pauseMs ?? []);
  printTable([
    ["Writes acknowledged", count(acknowledged)],
    ["Writes lost", count(audit.lost.length)],
    ["Writes doubled", count(audit.doubled.length)],
    ["Wrong balances", count(audit.unbalanced.length)],
    ["Errors", count(failed + unknown)],
    ["Longest pause", pauses.length > 0 ? `${Math.max(...pauses).toFixed(1)} ms at cutover` : "not measured"],
    [
      "Longest gap",
      `${Math.max(...gaps)} ms between writes to a moving shard (${usual} ms before the moves)`,
    ],
  ]);

  const errors = Object.entries(journal.errors()).map(([error, times]) => `${times} × ${error}`);
  const problems = [...audit.problems, ...errors];
  for (const problem of problems.slice(0, 20)) console.log(`  ${problem}`);
  const passed = problems.length === 0;
  console.log(
    passed
      ? styleText(
          "green",
          "\nThe audit passed: every acknowledged write is on its shard's owner exactly once.",
        )
      : styleText("red", "\nThe audit failed."),
  );
  return passed;
}

import type { Command } from "commander";
import { wholeNumber } from "./options.ts";
import { printLines } from "./print.ts";

export const wantsJson = (command: Command): boolean => command.optsWithGlobals().json === true;

/** Prints what the API answered: as it is with --json, otherwise as `describe` puts it. */
export async function answer<T>(
  command: Command,
  request: T | Promise<T>,
  describe: (answer: T) => string[],
): Promise<void> {
  const value = await request;
  printLines(wantsJson(command) ? [JSON.stringify(value)] : describe(value));
}

export const paged = (command: Command): Command =>
  command
    .option("--limit <count>", "at most this many", wholeNumber)
    .option("--offset <count>", "skip this many", wholeNumber);

/** Prints a page of a list, and tells a person where the next begins. */
export async function answerPage<Items>(
  command: Command,
  request: Promise<{ items: Items; nextOffset: number | undefined }>,
  describe: (items: Items) => string[],
): Promise<void> {
  const { items, nextOffset } = await request;
  await answer(command, items, describe);
  if (nextOffset !== undefined && !wantsJson(command))
    printLines([`There may be more: add --offset ${nextOffset}`], process.stderr);
}

import type { Command } from "commander";
import { printLines } from "../print.ts";

export const wantsJson = (command: Command): boolean => command.optsWithGlobals().json === true;

/** Prints what the API answered: as it is with --json, otherwise as `describe` puts it. */
export async function answer<T>(
  command: Command,
  request: T | Promise<T>,
  describe: (answer: T) => string[],
): Promise<void> {
  const value = await request;
  if (wantsJson(command)) console.log(JSON.stringify(value));
  else printLines(describe(value));
}

import { createInterface } from "node:readline";
import { ReshardError } from "@reshard/shardmap/error";
import type { Command } from "commander";
import { printLines } from "./print.ts";

export const YES = ["-y, --yes", "do not ask first"] as const;

export const nameOf = (command: Command): string =>
  command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();

/** Returns if the operator agrees to what `explain` says. A pipe is never taken for an operator. */
export async function confirm(command: Command, explain: () => string[] | Promise<string[]>): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new ReshardError(
      "confirmation-needed",
      `\`${nameOf(command)}\` asks before it acts, and there is no terminal to ask on`,
    );
  }
  printLines(await explain(), process.stderr);
  process.stderr.write("Go on? [y/N] ");
  const lines = createInterface({ input: process.stdin });
  const { value: reply = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(reply.trim())) throw new ReshardError("declined", "Nothing was changed");
}

/** Makes a command ask first, or take --yes. `explain` gets its arguments. With `flag`, only that option asks. */
export function asksFirst(
  command: Command,
  explain: (...args: string[]) => string[] | Promise<string[]>,
  flag?: string,
): Command {
  return command.option(...YES).hook("preAction", async () => {
    const asks = !command.getOptionValue("yes") && (!flag || command.getOptionValue(flag));
    // Many actions send their options to the API as they are.
    command.setOptionValue("yes", undefined);
    if (asks) await confirm(command, () => explain(...command.processedArgs));
  });
}

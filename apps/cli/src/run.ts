import { CommanderError } from "commander";
import { EXIT, exitStatusOf } from "./exit.ts";
import { inTermsOf } from "./misuse.ts";
import { printFailure } from "./print.ts";
import { createProgram } from "./program.ts";

/** Runs a command line. If that fails, it says why and returns the exit status. */
export async function run(words: string[]): Promise<number | undefined> {
  const program = await createProgram(words);
  let named = program;
  program.hook("preAction", (_, command) => {
    named = command;
  });
  try {
    await program.parseAsync(words, { from: "user" });
  } catch (error) {
    // Commander has said what it had to say, which may be the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode && EXIT.usage;
    printFailure(inTermsOf(named, error), program.opts().json);
    return exitStatusOf(error);
  }
}

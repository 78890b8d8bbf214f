#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, exitStatusOf } from "./exit.ts";
import { boundYoungHeap } from "./heap.ts";
import { printFailure } from "./print.ts";
import { createProgram } from "./program.ts";

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? undefined : EXIT.fault));

const words = process.argv.slice(2);
if (words[0] === "worker" || words[0] === "serve") boundYoungHeap();
const program = await createProgram(words);
try {
  await program.parseAsync(words, { from: "user" });
} catch (error) {
  // Commander has said what it had to say, which may be the help that was asked for.
  if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT.usage;
  else {
    printFailure(error, program.opts().json);
    process.exitCode = exitStatusOf(error);
  }
}

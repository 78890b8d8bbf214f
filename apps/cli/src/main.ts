#!/usr/bin/env node
import { EXIT } from "./exit.ts";
import { boundHeap } from "./heap.ts";
import { run } from "./run.ts";

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? undefined : EXIT.fault));

const words = process.argv.slice(2);
if (words[0] === "worker" || words[0] === "serve") boundHeap();
process.exitCode = (await run(words)) ?? process.exitCode;

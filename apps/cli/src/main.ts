#!/usr/bin/env node
import { EXIT } from "./failure.ts";
import { run } from "./program.ts";

const HEAP_FLAGS = ["--max-semi-space-size=16", "--heap-growing-percent=100"];

/**
 * On a large machine V8 lets its young generation grow to 128 MB, and the old one to four times what is in use,
 * for no gain in speed. Only flags bound them, so the process starts over with those flags, under the same id.
 */
function boundHeap(): void {
  const { execPath, execArgv, argv, env, platform } = process;
  if (platform === "win32" || `${execArgv} ${env.NODE_OPTIONS}`.includes("--max-semi-space-size")) return;
  process.execve?.(execPath, [execPath, ...HEAP_FLAGS, ...execArgv, ...argv.slice(1)], env);
}

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? undefined : EXIT.fault));

const words = process.argv.slice(2);
const isService = words[0] === "worker" || words[0] === "serve";
if (isService) boundHeap();
const failure = await run(words);
// BullMQ leaves a connection open if it is closed while it starts, which would keep a failed service alive.
if (isService && failure) process.exit(failure);
process.exitCode = failure ?? process.exitCode;

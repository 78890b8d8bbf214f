const FLAGS = ["--max-semi-space-size=16", "--heap-growing-percent=100"];

/**
 * On a large machine V8 lets its young generation grow to 128 MB, and the old one to four times what is in use,
 * for no gain in speed. Only flags bound them, so the process starts over with those flags, under the same id.
 */
export function boundHeap(): void {
  const { execPath, execArgv, argv, env, platform } = process;
  if (platform === "win32" || `${execArgv} ${env.NODE_OPTIONS}`.includes("--max-semi-space-size")) return;
  process.execve?.(execPath, [execPath, ...FLAGS, ...execArgv, ...argv.slice(1)], env);
}

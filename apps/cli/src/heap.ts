const FLAG = "--max-semi-space-size";

/**
 * On a large machine V8 lets its young generation grow to 128 MB, a third of a busy worker's memory, for
 * no gain in speed. Only a flag bounds it, so the process starts over with that flag, under the same id.
 */
export function boundYoungHeap(): void {
  const { execPath, execArgv, argv, env, platform } = process;
  if (platform === "win32" || `${execArgv} ${env.NODE_OPTIONS}`.includes(FLAG)) return;
  process.execve?.(execPath, [execPath, `${FLAG}=16`, ...execArgv, ...argv.slice(1)], env);
}

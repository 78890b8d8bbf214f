import { constants } from "node:os";

/** The file of the `reshard` command that is running. */
export const program = process.argv[1] as string;

export const quoteForShell = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Exiting runs the sandbox's cleanup, and waits for it; dying of the signal would not wait. */
export function exitOnSignals(): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

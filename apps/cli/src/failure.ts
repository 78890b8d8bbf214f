import { ApiError } from "@reshard/contract/client";
import { hasCode, ReshardError, traitsOfCode } from "@reshard/shardmap/error";
import type { Command } from "commander";
import { printFailure, printLines } from "./print.ts";

/** The exit statuses. docs/cli.md explains them. */
export const EXIT = {
  refused: 1,
  usage: 2,
  notFound: 3,
  unreachable: 4,
  watchFailed: 5,
  findings: 6,
  fault: 70,
} as const;

const BY_STATUS: Record<number, number> = {
  400: EXIT.usage,
  401: EXIT.unreachable,
  403: EXIT.unreachable,
  404: EXIT.notFound,
  413: EXIT.usage,
  429: EXIT.unreachable,
  500: EXIT.fault,
  503: EXIT.unreachable,
};

export function exitStatusOf(error: unknown): number {
  if (!(error instanceof ReshardError)) return EXIT.fault;
  if (hasCode(error, "orchestrator-unreachable", "unexpected-answer")) return EXIT.unreachable;
  if (error instanceof ApiError) return BY_STATUS[error.status] ?? EXIT.refused;
  return traitsOfCode(error.code).status === 400 ? EXIT.usage : EXIT.refused;
}

/** For a command that checks something: it did its work, and a script must learn that all is not well. */
export function exitOnFindings(found: boolean): void {
  if (found) process.exitCode = EXIT.findings;
}

const SEE_HELP = "Add --help for the usage and examples.";

export const hasPassword = (text: string): boolean => /\/\/[^/@]*:.*@|password=/i.test(text);

/** Prints a complaint of commander's. It quotes the words that it cannot place, or the value of an `--option=`. */
export function printMisuse(text: string, words: string[]): void {
  const message = words
    .flatMap((word) => [word, word.replace(/^-[^=]*=/, "")])
    .filter(hasPassword)
    .reduce((said, secret) => said.replaceAll(secret, "(a password)"), text.replace(/^error: /, "").trim());
  if (words.includes("--json")) printFailure(new ReshardError("invalid-request", message, SEE_HELP), true);
  else printLines([...`error: ${message}`.split("\n"), `hint: ${SEE_HELP}`], process.stderr);
}

/** The API names the fields that it refuses, and the operator knows them as the options that were typed. */
export function inTermsOf(command: Command, error: unknown): unknown {
  if (!hasCode(error, "invalid-request") || !error.findings) return error;
  const faults = error.findings.map(({ object, message }) => {
    const field = object.replace(/\.\d+$/, "");
    const typed = command.getOptionValueSource(field) === "cli";
    const option = typed ? command.options.find((one) => one.attributeName() === field)?.long : undefined;
    return { option, text: object ? `${option ?? object}: ${message}` : message };
  });
  if (!faults.some(({ option }) => option)) return new ReshardError(error.code, error.message, error.hint);
  return new ReshardError(error.code, faults.map(({ text }) => text).join("; "), SEE_HELP);
}

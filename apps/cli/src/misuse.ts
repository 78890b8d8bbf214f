import { ReshardError } from "@reshard/shardmap/error";
import type { Command } from "commander";
import { printFailure, printLines } from "./print.ts";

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
  if (!(error instanceof ReshardError) || error.code !== "invalid-request") return error;
  const faults = /^Invalid (?:body|query string)\. (.*)/s.exec(error.message)?.[1];
  const message = faults?.replace(/(?<=^|; )(\w+)(?:\.\d+)?(?=: )/g, (whole, field) => {
    const option = command.options.find((one) => one.attributeName() === field);
    return (command.getOptionValueSource(field) === "cli" && option?.long) || whole;
  });
  return message && message !== faults ? new ReshardError(error.code, message, SEE_HELP) : error;
}

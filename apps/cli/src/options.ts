import { text } from "node:stream/consumers";
import { ReshardError } from "@reshard/shardmap/error";
import { type Command, InvalidArgumentError, Option } from "commander";
import { hasPassword } from "./failure.ts";

export interface UrlOptions {
  url?: string;
  urlEnv?: string;
  urlStdin?: boolean;
}

export const howToGiveUrl =
  "Pipe the URL in with --url-stdin, or name a variable that holds it with --url-env.";

export const withUrlOptions = (command: Command) =>
  command
    .addOption(
      new Option("--url <url>", "the database's URL, if it has no password").conflicts([
        "urlEnv",
        "urlStdin",
      ]),
    )
    .addOption(
      new Option("--url-env <variable>", "read the URL from this environment variable").conflicts("urlStdin"),
    )
    .option("--url-stdin", "read the URL from standard input");

/** No message names the variable: a secret given in its place by mistake would be repeated. */
export function fromVariable(option: string, variable: string, advice = ""): string {
  const value = process.env[variable]?.trim();
  if (value) return value;
  throw new ReshardError(
    "invalid-setting",
    `The variable that ${option} names is not set`,
    `Give the variable's name, without a $, and export it. ${advice}`.trimEnd(),
  );
}

export async function readUrl({ url, urlEnv, urlStdin }: UrlOptions): Promise<string | undefined> {
  if (urlStdin) return (await text(process.stdin)).trim();
  if (urlEnv !== undefined) return fromVariable("--url-env", urlEnv);
  if (url && hasPassword(url)) {
    throw new ReshardError(
      "password-in-argument",
      "--url has a password, which other users of this machine can see",
      howToGiveUrl,
    );
  }
  return url;
}

const maxListLength = 16_384;

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function decimal(text: string): number {
  if (!/^\d{1,15}(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Expected a number.");
  return Number(text);
}

/** Separated by commas, and added to what an earlier use of the option gave. */
export const list = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(",")];

/** "0-3,7". */
export function shardList(text: string, earlier: number[] = []): number[] {
  const shards = [...earlier];
  for (const part of list(text)) {
    const [, first, last = first] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(part) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!(length > 0)) throw new InvalidArgumentError("Expected shard numbers and ranges, such as 0-3,7.");
    if (shards.length + length > maxListLength)
      throw new InvalidArgumentError(`Expected at most ${maxListLength} shards.`);
    for (let index = 0; index < length; index++) shards.push(Number(first) + index);
  }
  return shards;
}

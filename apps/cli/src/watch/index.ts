import type { Command } from "commander";
import { answer, wantsJson } from "../commands/answer.ts";
import { EXIT } from "../exit.ts";
import { printLines } from "../print.ts";
import { displayFor, noDisplay } from "./display.ts";
import { follow, type Subject } from "./follow.ts";

export interface Watched<T> extends Subject<T> {
  /** The command's noun, as in `reshard move watch`. */
  noun: string;
  heading?(first: T): string[];
  ending(last: T): string[];
  /** It failed, or someone turned it from where it was heading. */
  failed(last: T, first: T): boolean;
}

/** Follows something for a command. With --json it prints only the last reading. */
export async function watch<T extends { id: string }>(
  command: Command,
  subject: Watched<T>,
  first: T,
): Promise<void> {
  const json = wantsJson(command);
  const display = json ? noDisplay : displayFor(process.stdout);
  function leave() {
    display.close();
    const again = `reshard ${subject.noun} watch ${first.id}`;
    printLines([`Stopped watching. The ${subject.noun} goes on: ${again}`], process.stderr);
    // A shell ends its script on Ctrl-C only if the program died of the signal.
    process.kill(process.pid, "SIGINT");
  }
  process.once("SIGINT", leave);
  if (!json) printLines(subject.heading?.(first) ?? []);
  const last = await follow(subject, first, display).finally(() => process.off("SIGINT", leave));
  await answer(command, last, subject.ending);
  if (subject.failed(last, first)) process.exitCode = EXIT.watchFailed;
}

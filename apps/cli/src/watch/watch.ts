import { setTimeout as sleep } from "node:timers/promises";
import { isOrchestratorAway } from "@reshard/contract/client";
import type { Command } from "commander";
import { answer, wantsJson } from "../answer.ts";
import { EXIT } from "../failure.ts";
import { printLines } from "../print.ts";
import { type Display, displayFor, noDisplay, type View } from "./display.ts";

/** Something that runs in the orchestrator or its workers, and can be followed from here. */
export interface Subject<T> {
  read(): Promise<T>;
  /** It has ended, or waits for the operator. */
  hasStopped(reading: T): boolean;
  view(reading: T): View;
}

const POLL_MS = 200;
const OUTAGE_MS = 60_000;
const NO_ANSWER = "the orchestrator does not answer; trying again";

/** Shows readings until one has stopped, and returns that. It outlasts a restart of the orchestrator. */
export async function follow<T>(
  subject: Subject<T>,
  first: T,
  display: Display,
  signal?: AbortSignal,
): Promise<T> {
  let [reading, heardAt, silent] = [first, performance.now(), false];
  try {
    for (;;) {
      const view = subject.view(reading);
      display.show(silent ? withOutage(view, heardAt) : view);
      if (subject.hasStopped(reading)) return reading;
      await sleep(POLL_MS, undefined, { signal });
      try {
        [reading, heardAt, silent] = [await subject.read(), performance.now(), false];
      } catch (error) {
        if (!isOrchestratorAway(error) || performance.now() - heardAt > OUTAGE_MS) throw error;
        silent = true;
      }
    }
  } finally {
    display.close();
  }
}

const withOutage = (view: View, since: number): View => ({
  frame: (columns) => [NO_ANSWER, ...view.frame(columns)],
  steps: () => [{ key: `silent since ${since}`, text: NO_ANSWER }],
});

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

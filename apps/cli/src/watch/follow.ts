import { setTimeout as sleep } from "node:timers/promises";
import { isPassing } from "../client.ts";
import type { Display, View } from "./display.ts";

/** Something that runs in the orchestrator or its workers, and can be followed from here. */
export interface Subject<T> {
  read(): Promise<T>;
  /** It has ended, or waits for the operator. */
  atRest(reading: T): boolean;
  view(reading: T): View;
}

const POLL_MS = 200;
const OUTAGE_MS = 60_000;
const SILENCE = "the orchestrator does not answer; trying again";

/** Shows readings until one is at rest, and returns that. It outlasts a restart of the orchestrator. */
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
      display.show(silent ? withSilence(view, heardAt) : view);
      if (subject.atRest(reading)) return reading;
      await sleep(POLL_MS, undefined, { signal });
      try {
        [reading, heardAt, silent] = [await subject.read(), performance.now(), false];
      } catch (error) {
        if (!isPassing(error) || performance.now() - heardAt > OUTAGE_MS) throw error;
        silent = true;
      }
    }
  } finally {
    display.close();
  }
}

const withSilence = (view: View, since: number): View => ({
  frame: (columns) => [SILENCE, ...view.frame(columns)],
  steps: () => [{ key: `silent since ${since}`, text: SILENCE }],
});

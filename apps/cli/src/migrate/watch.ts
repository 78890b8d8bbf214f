import { setTimeout as sleep } from "node:timers/promises";
import type { MigrationRun } from "@reshard/orchestrator";
import type { Command } from "commander";
import { clientFromEnvironment as api, isPassing, path } from "../client.ts";
import { answer, wantsJson } from "../commands/answer.ts";
import { errorLines, printLines } from "../print.ts";
import { runLine } from "./describe.ts";

const outageMs = 60_000;

/** Follows a run to its end, also across a restart of the orchestrator. */
export async function watchRun(command: Command, id: string): Promise<void> {
  let shown = "";
  for (let giveUpAt = 0; ; await sleep(250)) {
    const run = await api()
      .get<MigrationRun>(path`/migrations/${id}`)
      .catch((error) => (isPassing(error) && performance.now() < giveUpAt ? null : Promise.reject(error)));
    if (!run) continue;
    giveUpAt = performance.now() + outageMs;
    const line = runLine(run);
    if (run.finishedAt) {
      process.exitCode = run.state === "done" ? 0 : 1;
      return answer(command, run, ({ error }) => [line, ...(error ? errorLines(error) : [])]);
    }
    if (line !== shown && !wantsJson(command)) printLines([line]);
    shown = line;
  }
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { ReshardError } from "@reshard/shardmap/error";
import { printFailure } from "../print.ts";
import type { KeptHold } from "./keep.ts";

/** EX_TEMPFAIL of sysexits.h. */
const LOST_STATUS = 75;
const PASSED_ON = ["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

type Ending = [code: number | null, signal: NodeJS.Signals | null];

/** Runs a command under a hold, releases that, and ends as the command did. */
export async function runHeld(
  hold: KeptHold,
  [program = "", ...args]: string[],
  { onLost, json }: { onLost: "stop" | "continue"; json: boolean },
): Promise<void> {
  // A terminal sends its Ctrl-C to the command too, and many programs take a second one as an order to quit at once.
  const passOn = (signal: NodeJS.Signals) =>
    (["SIGINT", "SIGQUIT"].includes(signal) && [0, 1, 2].some(isatty)) || child.kill(signal);
  for (const signal of PASSED_ON) process.on(signal, passOn);
  const child = spawn(program, args, { stdio: "inherit" });
  hold.lost.addEventListener("abort", () => {
    printFailure(hold.lost.reason, json);
    if (onLost === "stop") child.kill("SIGTERM");
  });

  const [code, signal] = (await once(child, "exit").catch((error: NodeJS.ErrnoException) => {
    printFailure(new ReshardError("cannot-run", `Cannot run ${program}: ${error.code}`), json);
    return [error.code === "ENOENT" ? 127 : 126, null];
  })) as Ending;
  await hold.release();
  for (const name of PASSED_ON) process.off(name, passOn);

  if (hold.lost.aborted) process.exitCode = LOST_STATUS;
  else if (!signal) process.exitCode = code ?? 1;
  else {
    process.exitCode = 128 + constants.signals[signal];
    // A shell ends its script on Ctrl-C only if the program died of the signal.
    if (["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"].includes(signal)) process.kill(process.pid, signal);
  }
}

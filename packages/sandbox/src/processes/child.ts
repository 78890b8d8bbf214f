import { spawn } from "node:child_process";
import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../until.ts";
import { guard } from "./guardian.ts";
import { makeScratch } from "./scratch.ts";
import { endTree } from "./tree.ts";
import type { User } from "./user.ts";

export interface ChildOptions {
  /** Output goes to a file, because a full pipe would stall the child whenever this process is busy. */
  logFile: string;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  user?: User;
  /** What ends it at once. PostgreSQL needs SIGQUIT, as after SIGKILL its shared memory stays behind. */
  killSignal?: NodeJS.Signals;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Child {
  pid: number;
  readonly running: boolean;
  exited: Promise<Exit>;
  signal(signal: NodeJS.Signals): void;
  logs(): string;
  waitForLog(pattern: RegExp, timeoutMs?: number): Promise<RegExpExecArray>;
  /** Ends it and its descendants, also if they are stopped. SIGKILL follows the signal after the grace. */
  stop(signal?: NodeJS.Signals, graceMs?: number): Promise<Exit>;
}

/** Starts a process that does not outlive this one. */
export async function startChild(command: string, args: string[], options: ChildOptions): Promise<Child> {
  const { logFile, env, cwd = "/", user, killSignal = "SIGKILL" } = options;
  const log = openSync(logFile, "a");
  const logStart = fstatSync(log).size;
  const child = spawn(command, args, { env, cwd, ...user, detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  const { pid } = child;
  if (pid === undefined) throw await new Promise((resolve) => child.once("error", resolve));

  const release = guard({ pid, signal: killSignal });
  let running = true;
  const exited = new Promise<Exit>((resolve) => {
    child.once("exit", (code, signal) => {
      running = false;
      release();
      resolve({ code, signal });
    });
  });
  const logs = () => readFileSync(logFile).subarray(logStart).toString();

  return {
    pid,
    exited,
    logs,
    get running() {
      return running;
    },
    signal: (signal) => void child.kill(signal),
    waitForLog: (pattern, timeoutMs) =>
      until(() => pattern.exec(logs()) ?? (!running && Promise.reject(new Error("It ended"))), {
        what: String(pattern),
        timeoutMs,
      }).catch((error: Error) => {
        throw new Error(`${command} did not log ${pattern}. ${error.message}. Its output:\n${logs()}`);
      }) as Promise<RegExpExecArray>,
    async stop(signal = "SIGTERM", graceMs = 15_000) {
      if (running) await endTree(pid, signal, graceMs);
      return exited;
    },
  };
}

/** Runs a command to its end and returns its output. Throws, with the output, if it fails. */
export async function run(
  command: string,
  args: string[],
  options: Omit<ChildOptions, "logFile"> = {},
): Promise<string> {
  await using scratch = makeScratch("run");
  const child = await startChild(command, args, { ...options, logFile: join(scratch.path, "output") });
  const { code, signal } = await child.exited;
  if (code !== 0) throw new Error(`${command} ended with ${signal ?? `status ${code}`}:\n${child.logs()}`);
  return child.logs();
}

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

interface Entry {
  pid: number;
  parent: number;
  state: string;
}

function readProc(pid: string): Entry[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state = "", parent] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [{ pid: Number(pid), parent: Number(parent), state }];
  } catch {
    return [];
  }
}

function readPs(): Entry[] {
  const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat="], { encoding: "utf8" }).trim().split("\n");
  return lines.map((line) => {
    const [pid, parent, state = ""] = line.trim().split(/\s+/);
    return { pid: Number(pid), parent: Number(parent), state };
  });
}

/** May leave out those that are not `wanted`. */
function livingProcesses(wanted?: number[]): Entry[] {
  const entries = existsSync("/proc/self/stat")
    ? (wanted?.map(String) ?? readdirSync("/proc").filter((name) => /^\d+$/.test(name))).flatMap(readProc)
    : readPs();
  return entries.filter((entry) => !entry.state.startsWith("Z"));
}

export function stillRunning(pids: number[]): number[] {
  const living = new Set(livingProcesses(pids).map((entry) => entry.pid));
  return pids.filter((pid) => living.has(pid));
}

/** A process and its descendants. PostgreSQL's backends each call setsid(), so no process group holds them. */
export function processTree(root: number): number[] {
  const living = livingProcesses();
  const tree = living.some((entry) => entry.pid === root) ? [root] : [];
  for (const pid of tree)
    tree.push(...living.filter((entry) => entry.parent === pid).map((entry) => entry.pid));
  return tree;
}

export function signalAll(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}

async function waitForEnd(pids: number[], timeoutMs: number): Promise<number[]> {
  const deadline = performance.now() + timeoutMs;
  let rest = stillRunning(pids);
  while (rest.length > 0 && performance.now() < deadline) {
    await sleep(15);
    rest = stillRunning(rest);
  }
  return rest;
}

/** Signals the root, wakes whatever is stopped so that it can obey, and kills what outlives the root or the grace. */
export async function endTree(root: number, signal: NodeJS.Signals, graceMs: number): Promise<void> {
  const tree = processTree(root);
  if (tree.length === 0) return;
  signalAll([root], signal);
  signalAll(tree, "SIGCONT");
  await waitForEnd([root], graceMs);
  const rest = [...stillRunning(tree), ...processTree(root)];
  signalAll(rest, "SIGKILL");
  await waitForEnd(rest, 5000);
}

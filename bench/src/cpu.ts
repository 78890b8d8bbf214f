import { readdirSync, readFileSync } from "node:fs";
import type { Rig } from "./rig.ts";

/** Linux counts in these, whatever its own tick is. */
const TICKS_PER_SECOND = 100;

function readStat(pid: string): { pid: number; parent: number; ticks: number }[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number);
    // Its own user and system time, and those of its children that have ended.
    const ticks = fields.slice(11, 15).reduce((sum, count) => sum + count);
    return [{ pid: Number(pid), parent: fields[1] ?? 0, ticks }];
  } catch {
    return [];
  }
}

/** Returns the way to read how many seconds of CPU reshard and each server have used since, with their children. */
export function watchCpu(
  { source, target, control }: Rig,
  reshard: { pid: number },
): () => Record<string, number> {
  const roots = { reshard, source, target, control };
  const read = () => {
    const all = readdirSync("/proc").filter(Number).flatMap(readStat);
    return (root: number) =>
      all.reduce((sum, { pid, parent, ticks }) => sum + (pid === root || parent === root ? ticks : 0), 0);
  };
  const before = read();
  return () => {
    const after = read();
    return Object.fromEntries(
      Object.entries(roots).map(([name, { pid }]) => [name, (after(pid) - before(pid)) / TICKS_PER_SECOND]),
    );
  };
}

// Figures as people read them, the same in the terminal and in the browser.

/** Sorted numbers as "0-3,7". */
export function ranges(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const number of numbers) {
    const run = runs.at(-1);
    if (run?.[1] === number - 1) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

/** "shard 3", or "shards 3, 4" with the first 20 named. */
export function namedShards(ids: number[]): string {
  const more = ids.length > 20 ? ` and ${ids.length - 20} more` : "";
  return `${ids.length > 1 ? "shards" : "shard"} ${ids.slice(0, 20).join(", ")}${more}`;
}

export function size(bytes: string | number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(bytes))) / 10));
  return `${(Number(bytes) / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const count = (number: string | number): string => BigInt(number).toLocaleString("en-US");

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.ceil(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const counted = (number: string | number, noun: string): string =>
  `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

/** From 0 to 1. The total is an estimate, so only the end of the work makes it whole. */
export const copiedShare = (work: { bytes: string; totalBytes: string; done?: boolean }): number =>
  work.done ? 1 : Math.min(0.99, Number(work.bytes) / Math.max(1, Number(work.totalBytes)));

export const sum = <T>(items: T[], of: (item: T) => number | undefined): number =>
  items.reduce((total, item) => total + (of(item) ?? 0), 0);
export * from "./figures.ts";

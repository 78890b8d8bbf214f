import { counted, duration, ranges, size } from "@reshard/units";

export const shardsText = (shards: number[]): string =>
  ranges(shards).length > 24
    ? counted(shards.length, "shard")
    : `${shards.length === 1 ? "shard" : "shards"} ${ranges(shards).replaceAll(",", ", ")}`;

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
export const loadText = (load: number): string => `${compact.format(load)} rows/s`;
export const rateText = (bytes: number): string => `${size(bytes)}/s`;
export const pauseText = (ms: number | null): string => (ms === null ? "–" : `${ms.toFixed(1)} ms`);
export const spanText = (seconds: number): string =>
  seconds < 10 ? `${seconds.toFixed(1)} s` : duration(seconds);

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** In the reader's time zone, with the day unless it is today. */
export function timeText(at: string | number): string {
  const time = new Date(at);
  const day = calendar.format(time);
  return day === calendar.format() ? clock.format(time) : `${day} ${clock.format(time)}`;
}

import { z } from "zod";
/** What keeps a balancer from flapping. */
export interface Damping {
  /** It acts on a skew above 1 + this. */
  threshold: number;
  /** How many checks in a row must find a reason to act. The API has this name for it. */
  patience: number;
  cooldownMs: number;
}

export interface BalanceCheck {
  /** The skew as it is, and as the best plan would leave it. */
  skew: { before: number; after: number };
  /** A reason to act that is not skew. */
  need: string | null;
  /** The time since the keyspace's last plan stopped moving shards. */
  quietMs: number;
}

/** Whether to act now. `streak` counts the checks in a row that found a reason. */
export function deliberate(
  { threshold, patience, cooldownMs }: Damping,
  streak: number,
  { skew: { before, after }, need, quietMs }: BalanceCheck,
): { act: boolean; streak: number; note: string } {
  const wait = (note: string, kept = 0) => ({ act: false, streak: kept, note });
  if (quietMs < cooldownMs) return wait("cooling down after the last plan");
  if (!need && before <= 1 + threshold) return wait(`in balance: the skew is ${before}`);
  if (!need && before - after < threshold / 2)
    return wait(`the skew is ${before}, and no move would lower it much`);
  const reason = need ?? `the skew is ${before}`;
  if (streak + 1 < patience) return wait(`${reason}: check ${streak + 1} of ${patience}`, streak + 1);
  return { act: true, streak: patience, note: reason };
}

const clockIn = (timeZone: string) =>
  new Intl.DateTimeFormat("en-GB", { timeZone, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

function isTimeZone(name: string): boolean {
  try {
    return Boolean(clockIn(name));
  } catch {
    return false;
  }
}

const timeOfDay = z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/, 'expected a time of day such as "01:30"');

/** A part of each day. It passes midnight if `to` is before `from`. */
export const timeWindowSchema = z
  .strictObject({
    from: timeOfDay,
    to: timeOfDay,
    timeZone: z.string().max(64).refine(isTimeZone, 'expected a zone such as "Europe/Oslo"').default("UTC"),
  })
  .refine(({ from, to }) => from !== to, "must end at another time than it begins");
export type TimeWindow = z.infer<typeof timeWindowSchema>;

export function isWithin(window: TimeWindow | null, at: Date): boolean {
  if (!window) return true;
  const { from, to, timeZone } = window;
  const time = clockIn(timeZone).format(at);
  return from < to ? from <= time && time < to : from <= time || time < to;
}

export const describeWindow = ({ from, to, timeZone }: TimeWindow): string => `${from}-${to} ${timeZone}`;

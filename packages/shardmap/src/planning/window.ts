import { z } from "zod";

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

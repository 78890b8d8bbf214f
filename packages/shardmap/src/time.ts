const MICROS = 1_000_000n;
const SECONDS = /^-?\d{1,15}\.\d{6}$/;
const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,6}))?)?(?:Z|([+-])([01]\d)(?::?([0-5]\d))?))?$/;

/** Microseconds since 1970 of a date, of an ISO 8601 time with a zone, or of what `secondsText` gives. */
export function microsOf(text: string): bigint | undefined {
  if (SECONDS.test(text)) return BigInt(text.replace(".", ""));
  const [, day, clock = "00:00", second = "00", fraction = "", sign, hours = 0, minutes = 0] =
    ISO.exec(text) ?? [];
  const local = `${day}T${clock}:${second}.000Z`;
  const time = new Date(local);
  // Date reads 30 February as a day in March.
  if (time.toJSON() !== local) return undefined;
  const offsetMs = (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return BigInt(time.getTime() - offsetMs) * 1000n + BigInt(fraction.padEnd(6, "0"));
}

/** Seconds since 1970 with six decimals: the one spelling of a time that no session setting changes. */
export function secondsText(micros: bigint): string {
  const size = micros < 0n ? -micros : micros;
  return `${micros < 0n ? "-" : ""}${size / MICROS}.${String(size % MICROS).padStart(6, "0")}`;
}

/** ISO 8601 where the year has four digits. */
export function timeText(micros: bigint): string {
  const fraction = ((micros % MICROS) + MICROS) % MICROS;
  const whole = new Date(Number((micros - fraction) / 1000n)).toJSON()?.slice(0, -5);
  const text = `${whole}${fraction ? `.${String(fraction).padStart(6, "0")}` : ""}Z`;
  return microsOf(text) === micros ? text : secondsText(micros);
}

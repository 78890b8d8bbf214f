import { z } from "zod";

export const day = 86_400_000;

/** A number with one of `units`, or a bare number of the unit named "". */
export function quantity(units: Record<string, number>, min: number, max: number, expected: string) {
  return z
    .union([z.string(), z.number()], expected)
    .describe(expected.replace("expected", "Takes"))
    .transform((value, context) => {
      const [, digits, unit = ""] = /^(\d{1,20}(?:\.\d{1,20})?) ?([a-z]{0,3})$/i.exec(String(value)) ?? [];
      const amount = Math.round(Number(digits) * (units[unit] ?? Number.NaN));
      if (amount >= min && amount <= max) return amount;
      context.addIssue(expected);
      return z.NEVER;
    });
}

export const milliseconds = { "": 1000, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: day };
// PostgreSQL's own units, where kB is 1024 bytes.
const bytes = Object.fromEntries([
  ["", 1],
  ["B", 1],
  ["kB", 1024],
  ...["K", "M", "G", "T"].flatMap((prefix, index) =>
    ["B", "iB"].map((unit) => [prefix + unit, 1024 ** (index + 1)]),
  ),
]);

/** Bytes, as a string. */
export const sizeSchema = (min: number, least: string) =>
  quantity(bytes, min, 2 ** 50, `expected bytes or a size such as "16GB", from ${least} to 1024TB`).transform(
    String,
  );

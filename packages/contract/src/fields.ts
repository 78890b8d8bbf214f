import { z } from "zod";

export const nothing = z.strictObject({});
export const noBody = nothing.nullish();

export const nameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.-]{0,62}$/,
    "expected 1 to 63 letters, digits, '_', '.' or '-', starting with a letter or digit",
  );

export const named = z.strictObject({ name: nameSchema });

export const textSchema = (max: number) =>
  z
    .string()
    .max(max)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, "expected text without control characters");

/** A whole number in a query string. Plain coercion would read an empty value as 0. */
export const countSchema = (min: number, max = 2 ** 31 - 1) =>
  z.string().regex(/^\d+$/, "expected a whole number").transform(Number).pipe(z.number().min(min).max(max));

/** An answer that is not JSON. */
export const textOf = (type: string) => ({
  description: "Text",
  content: { [type]: { schema: z.string() } },
});

export const distinct = <T extends z.ZodType>(item: T, max: number) =>
  z
    .array(item)
    .min(1)
    .max(max)
    .refine((items) => new Set(items).size === items.length, "lists a value twice");
export const maxFindings = 1000;

/** The query of every list. */
export const pageSchema = (usual = 100, max = 1000) =>
  z.strictObject({
    limit: countSchema(1, max)
      .default(usual)
      .describe(`How many at most: ${usual} by default, and up to ${max}`),
    offset: countSchema(0).default(0).describe("How many to skip"),
  });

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

export interface Page {
  limit: number;
  offset: number;
}

/** One route of the API. A path's `:name` must be a name, and its `:id` may be any text unless `params` says otherwise. */
export interface Route {
  /** Its first sentence, or the part before a colon, is the summary in the OpenAPI document. */
  description: string;
  params?: z.ZodType;
  query?: z.ZodType;
  headers?: z.ZodType;
  body?: z.ZodType;
  /** By HTTP status. The lowest is sent unless the handler chooses another. */
  response: Record<number, z.ZodType | ReturnType<typeof textOf>>;
  /** It needs no token and has no rate limit, so it must be cheap and tell nothing about the fleet. */
  probe?: boolean;
  /** It is called again and again as a sign of life, so it is left out of the audit trail. */
  heartbeat?: boolean;
}

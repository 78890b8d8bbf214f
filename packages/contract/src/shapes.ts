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

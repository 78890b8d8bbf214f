import { z } from "zod";
import { ReshardError } from "./error.ts";
import { MAX_SHARDS } from "./routing.ts";

const PATTERN = /^(?:[^%]|%%)*%(?:0[1-9]\d?)?d(?:[^%]|%%)*$/;

// PostgreSQL's limit of 63 bytes is left to validateLayout, which can name the shard.
const nameSchema = z
  .string()
  .min(1)
  .max(255, { abort: true })
  .refine((name) => name.isWellFormed() && !name.includes("\0"), "must be valid Unicode without NUL");

export const layoutSchema = z.union(
  [
    z.strictObject({ kind: z.literal("schemas"), names: z.array(nameSchema).min(1).max(MAX_SHARDS) }),
    z.strictObject({
      kind: z.literal("schemas"),
      pattern: nameSchema.regex(PATTERN, "must have exactly one %d or %0Nd; write a percent sign as %%"),
    }),
  ],
  { error: 'must be {"kind": "schemas"} with either "names" (a list) or "pattern", and no other field' },
);
export type Layout = z.infer<typeof layoutSchema>;

/** The name of the schema that holds a shard. */
export function schemaOf(layout: Layout, shard: number): string {
  const name = "names" in layout ? layout.names[shard] : fill(layout.pattern, shard);
  if (name !== undefined && Number.isInteger(shard) && shard >= 0 && shard < MAX_SHARDS) return name;
  throw new ReshardError(
    "unknown-shard",
    `The layout has no shard ${shard}`,
    "Shards are numbered from 0 to one less than the keyspace's shard count.",
  );
}

function fill(pattern: string, shard: number): string {
  return pattern.replace(/%%|%(\d*)d/g, (match, width: string) =>
    match === "%%" ? "%" : String(shard).padStart(Number(width), "0"),
  );
}

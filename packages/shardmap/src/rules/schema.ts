import { z } from "zod";

export const MAX_SHARDS = 16_384;
export const MAX_DIRECTORY_KEYS = 50_000;
export const MAX_RING_POINTS = 100_000;
const MAX_PINS = 1000;
const MAX_SALTS = 1000;

/** A key or a bound, as text. A whole number may be written without quotes. */
export const keyTextSchema = z.preprocess(
  (value) => (Number.isSafeInteger(value) ? String(value) : value),
  z
    .string({ error: "must be text or a whole number; put a number beyond 2^53 in quotes" })
    .max(1000, { abort: true })
    .refine((text) => text.isWellFormed() && !text.includes("\0"), "must be valid Unicode without NUL"),
);

export const saltCountSchema = z.int().min(2).max(256);
export const weightSchema = z.number().positive().max(1000);
export const labelSchema = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,63}$/u, "must be 1 to 63 printable characters");

const hash = z.enum(["hashtext", "murmur3", "fnv1a"]).default("hashtext");
const shards = z.int().min(1).max(MAX_SHARDS);
const perShard = <T extends z.ZodType>(item: T) => z.array(item).min(1).max(MAX_SHARDS);

function rules(object: typeof z.strictObject) {
  const exceptions = {
    /** Each has a shard of its own, numbered after the rule's. */
    pins: z.array(keyTextSchema).max(MAX_PINS).optional(),
    salts: z
      .array(object({ key: keyTextSchema, count: saltCountSchema }))
      .max(MAX_SALTS)
      .optional(),
  };
  const bound = keyTextSchema.nullable().optional();
  return z.discriminatedUnion("kind", [
    object({ kind: z.literal("hash"), hash, shards, ...exceptions }),
    object({
      kind: z.literal("ring"),
      // FNV-1a puts names that differ in their last character close together.
      hash: z.enum(["hashtext", "murmur3"]).default("hashtext"),
      vnodes: z.int().min(1).max(MAX_RING_POINTS).default(150),
      members: perShard(object({ name: labelSchema, weight: weightSchema.optional() })),
      ...exceptions,
    }),
    object({
      kind: z.literal("range"),
      type: z.enum(["integer", "text", "time"]),
      ranges: perShard(object({ from: bound, to: bound })),
      ...exceptions,
    }),
    object({
      kind: z.literal("directory"),
      keys: perShard(z.union([z.array(keyTextSchema).max(MAX_DIRECTORY_KEYS), keyTextSchema])),
      /** The shard of every key that is not listed. Without it, such a key has none. */
      default: z.int().min(0).optional(),
      ...exceptions,
    }),
    object({
      kind: z.literal("geo"),
      hash,
      regions: z
        .array(
          object({ name: labelSchema, shards, prefixes: z.array(labelSchema).min(1).max(1000).optional() }),
        )
        .min(1)
        .max(256),
      ...exceptions,
    }),
    object({ kind: z.literal("external"), shards }),
  ]);
}

/** In `members`, `ranges` and a directory's `keys`, the place in the list is the shard's number. */
export const routingSchema = rules(z.strictObject);
/** A rule as a router reads it, less any fields that a later release adds. */
export const lenientRoutingSchema = rules(z.object as typeof z.strictObject);
export const hashRoutingSchema = routingSchema.options[0];

export type Routing = z.infer<typeof routingSchema>;
export type Rule<Kind extends Routing["kind"]> = Extract<Routing, { kind: Kind }>;
/** A rule that can tell a key's shard. */
export type KeyedRouting = Exclude<Routing, { kind: "external" }>;

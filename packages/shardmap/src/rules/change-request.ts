import { z } from "zod";
import { nameSchema } from "../layout.ts";
import {
  keyTextSchema,
  labelSchema,
  MAX_DIRECTORY_KEYS,
  MAX_SHARDS,
  saltCountSchema,
  weightSchema,
} from "./schema.ts";

const shard = z.int().min(0).max(MAX_SHARDS);
const key = keyTextSchema;
const keys = z.array(key).min(1).max(MAX_DIRECTORY_KEYS);
const change = <Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.strictObject({ kind: z.literal(kind), ...shape });

const others = [
  change("pin", { key }),
  change("merge", { shards: z.tuple([shard, shard]) }),
  change("double", {}),
  change("halve", {}),
  change("add-keys", { keys, shard }),
  change("add-shard", { keys, node: nameSchema, schema: nameSchema.optional() }),
  change("remove-keys", { keys }),
  change("salt", { key, count: saltCountSchema }),
  change("unsalt", { key }),
  change("add-member", { name: labelSchema, weight: weightSchema.optional() }),
] as const;

/** A split with no `at` is at the median of the shard's rows. */
export const changeRequestSchema = z.discriminatedUnion("kind", [
  change("split", { shard, at: key.optional() }),
  ...others,
]);
export const ruleChangeSchema = z.discriminatedUnion("kind", [
  change("split", { shard, at: key }),
  ...others,
]);

export type ChangeRequest = z.infer<typeof changeRequestSchema>;
export type RuleChange = z.infer<typeof ruleChangeSchema>;

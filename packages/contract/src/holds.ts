import { z } from "zod";
import { nameSchema, textSchema } from "./shapes.ts";

export const holdRequest = z.strictObject({
  keyspace: nameSchema.nullable().default(null),
  reason: textSchema(200).min(1),
  ttlMs: z.int().min(1000).max(86_400_000).default(30_000),
});

export const holdViewSchema = z.object({
  id: z.string(),
  keyspace: z.string().nullable(),
  reason: z.string(),
  ttlMs: z.int(),
  grantedAt: z.iso.datetime().nullable(),
  expiresAt: z.iso.datetime(),
});
export type HoldView = z.infer<typeof holdViewSchema>;

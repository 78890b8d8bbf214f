import { z } from "zod";
import { columnsSchema, nameSchema } from "./layout.ts";
import { hashRoutingSchema } from "./rules/schema.ts";

/** What to draft a layout by. */
export const inspectionSchema = z
  .strictObject({
    key: z.union([nameSchema, columnsSchema], { error: "must be a column, or a list of columns" }),
    name: nameSchema.default("app"),
    schemas: z.array(nameSchema).min(1).max(1000).optional(),
    hash: hashRoutingSchema.shape.hash,
    shards: hashRoutingSchema.shape.shards.default(1024),
  })
  .transform(({ key, name, schemas, hash, shards }) => ({
    name,
    key: [key].flat(),
    schemas,
    routing: { kind: "hash" as const, hash, shards },
  }));

import { z } from "zod";
import type { ErrorCode } from "./error-codes.ts";
import { columnsSchema, nameSchema, rowsLayoutSchema } from "./layout.ts";
import { hashRoutingSchema, routingSchema } from "./rules/schema.ts";

/** The shape of a `Finding`. It is not beside that type, as clients load `error.ts` without zod. */
export const findingSchema = z.object({
  // Any text is accepted, as a later release may add codes.
  code: z.string() as z.ZodType<ErrorCode>,
  object: z.string(),
  message: z.string(),
  hint: z.string(),
});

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
export type InspectionRequest = z.infer<typeof inspectionSchema>;

const weight = z.object({
  rows: z.string(),
  bytes: z.string().describe("Of the stored values, without row headers and indexes"),
});

/** A drafted layout, and what sharding by it would break. */
export const inspectedSchema = z.object({
  draft: z
    .object({
      name: z.string(),
      nodes: z.array(z.string()).optional(),
      layout: rowsLayoutSchema,
      routing: routingSchema,
    })
    .describe("A body for POST /keyspaces"),
  guesses: z
    .array(z.object({ table: z.string(), class: z.enum(["reference", "local"]), reason: z.string() }))
    .describe("The classes that no foreign key dictated"),
  findings: z.array(findingSchema).describe("What would stop registration or a move"),
  warnings: z.array(findingSchema),
  looseForeignKeys: z
    .array(
      z.object({ name: z.string(), from: z.string(), to: z.string(), crossingRows: z.array(z.string()) }),
    )
    .describe("Those that may cross tenants, each with up to 5 rows that do"),
  sequences: z
    .array(z.object({ name: z.string(), room: z.string() }))
    .describe("Those that nodes will share"),
  spread: weight
    .extend({
      tenants: z.string(),
      shards: z.array(weight),
      biggest: z.array(weight.extend({ key: z.string(), shard: z.int() })),
      tables: z.array(weight.extend({ table: z.string(), nullKeys: z.string() })),
    })
    .describe("Counted exactly"),
});
export type Inspection = z.infer<typeof inspectedSchema>;

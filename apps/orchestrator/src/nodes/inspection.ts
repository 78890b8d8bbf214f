import { findingSchema } from "@reshard/control";
import { routingSchema, rowsLayoutSchema } from "@reshard/shardmap";
import { z } from "zod";

const weight = z.object({
  rows: z.string(),
  bytes: z.string().describe("Of the stored values, without row headers and indexes"),
});

export const inspectedSchema = z.object({
  draft: z
    .object({
      name: z.string(),
      nodes: z.array(z.string()),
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

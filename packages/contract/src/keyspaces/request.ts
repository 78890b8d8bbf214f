import { layoutSchema, MAX_SHARDS, routingSchema, rowsLayoutSchema } from "@reshard/shardmap";
import { z } from "zod";
import { MAX_NODES } from "../nodes/request.ts";
import { distinct, nameSchema, textSchema } from "../shapes.ts";

const description = textSchema(1000).nullable().optional();

const placement = z.union(
  [z.literal("round-robin"), z.record(nameSchema, z.array(z.int().min(0)).max(MAX_SHARDS))],
  { error: 'expected "round-robin" or {"node": [shards]}' },
);

export const keyspaceRequest = z
  .strictObject({
    name: nameSchema,
    layout: layoutSchema,
    routing: routingSchema,
    description,
    nodes: distinct(nameSchema, MAX_NODES).optional(),
    placement: placement.optional(),
    dryRun: z.boolean().default(false),
  })
  .refine((request) => request.layout.kind === "rows" || !request.placement, {
    path: ["placement"],
    error: "only the rows layout takes one: a schema is placed where it is",
  });
export type KeyspaceRequest = z.infer<typeof keyspaceRequest>;

export const keyspaceChange = z
  .strictObject({ description, layout: rowsLayoutSchema.optional() })
  .refine((change) => Object.keys(change).length > 0, "give description or layout");

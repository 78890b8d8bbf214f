import { z } from "zod";
import { lenientLayoutSchema } from "./layout.ts";
import { lenientRoutingSchema, MAX_SHARDS } from "./rules/schema.ts";

const name = z.string().min(1).max(255);

/** The shape of a map, less any fields that a later release adds. Whether its parts fit together is for validateMap. */
export const shardMapSchema = z.object({
  keyspace: name,
  version: z.int().min(1),
  /** Counts the changes of `routing`. A shard's number means the same keys only within one generation. */
  generation: z.int().min(1).optional(),
  layout: lenientLayoutSchema,
  routing: lenientRoutingSchema,
  shards: z.array(z.object({ id: z.int().min(0), node: name, epoch: z.int().min(1) })).max(MAX_SHARDS),
  nodes: z.array(z.object({ name, address: z.string().min(1).max(4096) })).max(MAX_SHARDS),
});
export type ShardMap = z.infer<typeof shardMapSchema>;

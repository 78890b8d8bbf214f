import { z } from "zod";
import { layoutSchema } from "./layout.ts";
import { MAX_SHARDS, routingSchema } from "./routing.ts";

const name = z.string().min(1).max(255);

/** The shape of a map. Whether its parts fit together is for validateMap. */
export const shardMapSchema = z.strictObject({
  keyspace: name,
  version: z.int().min(1),
  layout: layoutSchema,
  routing: routingSchema,
  shards: z.array(z.strictObject({ id: z.int().min(0), node: name, epoch: z.int().min(1) })).max(MAX_SHARDS),
  nodes: z.array(z.strictObject({ name, address: z.string().min(1).max(4096) })).max(MAX_SHARDS),
});
export type ShardMap = z.infer<typeof shardMapSchema>;

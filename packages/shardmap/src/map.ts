import { z } from "zod";
import { ReshardError } from "./error.ts";
import { lenientLayoutSchema } from "./layout.ts";
import { regionOf } from "./routing.ts";
import { lenientRoutingSchema, MAX_SHARDS, type Routing } from "./rules/schema.ts";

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

/** The shard that a request names. */
export function shardNumbered<Shard>(keyspace: string, shards: Shard[], id: number): Shard {
  const shard = shards[id];
  if (shard) return shard;
  const hint = `Its shards are 0 to ${shards.length - 1}.`;
  throw new ReshardError("unknown-shard", `Keyspace ${keyspace} has no shard ${id}`, hint);
}

/** Refuses a node that is outside the region to which the rule ties one of the shards. */
export function refuseOutsideRegion(
  { name, routing }: { name: string; routing: Routing },
  shards: number[],
  node: { name: string; region: string | null },
): void {
  for (const shard of shards) {
    const region = regionOf(routing, shard);
    if (region === undefined || region === node.region) continue;
    throw new ReshardError(
      "outside-region",
      `Shard ${shard} of ${name} must stay in region ${region}, and node ${node.name} would hold it in ${node.region === null ? "no region" : `region ${node.region}`}`,
      `Keep the shard on nodes whose region is ${region}.`,
    );
  }
}

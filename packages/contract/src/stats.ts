import { z } from "zod";

const figuresSchema = z.object({
  bytes: z.string(),
  rows: z.string(),
  readsPerSecond: z.number().describe("Rows read"),
  writesPerSecond: z.number().describe("Rows inserted, updated and deleted"),
  load: z.number().describe("writesPerSecond + readsPerSecond / 10"),
});

export const shardStatsSchema = figuresSchema.extend({
  id: z.int(),
  node: z.string(),
  rates: z
    .enum(["current", "earlier", "unknown"])
    .describe("`earlier` and `unknown`: a move, a reset of the counters or a fault spoiled this window"),
});
export type ShardStats = z.infer<typeof shardStatsSchema>;

const tenantSchema = figuresSchema.extend({ key: z.string(), shard: z.int() });
const accuracySchema = z.enum(["measured", "estimated", "assumed", "unknown"]);

export const statsSchema = z.object({
  keyspace: z.string(),
  version: z.int().describe("The version of the map that was measured"),
  measuredAt: z.iso.datetime(),
  windowSeconds: z.number().describe("The time that the rates are averages over"),
  accuracy: z.record(z.enum(["bytes", "rows", "reads", "writes", "tenants"]), accuracySchema),
  total: figuresSchema.extend({ shards: z.int() }),
  nodes: z.array(
    figuresSchema.extend({
      name: z.string(),
      weight: z.number(),
      reserved: z.boolean().describe("Dedicated or drained, and so left out of the skew"),
      shards: z.int(),
      fault: z.string().nullable().describe("Why it could not be measured. Its figures are then older ones"),
    }),
  ),
  skew: z
    .record(z.enum(["count", "bytes", "load"]), z.number())
    .describe("How many times its share the fullest node has; 1 is even"),
  hotShards: z.array(shardStatsSchema),
  tenants: z.object({ biggest: z.array(tenantSchema), busiest: z.array(tenantSchema) }),
});
export type StatsView = z.infer<typeof statsSchema>;

import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { countSchema, nameSchema, pageSchema } from "./fields.ts";

const figuresSchema = z.object({
  bytes: z.string(),
  rows: z.string(),
  readsPerSecond: z.number().describe("Rows read"),
  writesPerSecond: z.number().describe("Rows inserted, updated and deleted"),
  load: z.number().describe("writesPerSecond + readsPerSecond / 10"),
});

const shardStatsSchema = figuresSchema.extend({
  id: z.int(),
  node: z.string(),
  rates: z
    .enum(["current", "earlier", "unknown"])
    .describe("`earlier` and `unknown`: a move, a reset of the counters or a fault spoiled this window"),
});
export type ShardStats = z.infer<typeof shardStatsSchema>;

const tenantSchema = figuresSchema.extend({ key: z.string(), shard: z.int() });
const accuracySchema = z.enum(["measured", "estimated", "assumed", "unknown"]);

const statsSchema = z.object({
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

const maxAge = countSchema(5, 86_400).default(600).describe("Seconds. An older measurement is taken again");

const shardsQuery = pageSchema(1000, MAX_SHARDS).extend({
  maxAge,
  node: nameSchema.optional(),
  sort: z.enum(["id", "bytes", "rows", "reads", "writes", "load"]).default("id"),
});

export const measureRequest = z.strictObject({
  seconds: z.int().min(2).max(120).default(10).describe("How long to watch the counters"),
});

export const statsRoutes = {
  "GET /keyspaces/:name/stats": {
    description: "Sizes, rates and skew of a keyspace's nodes, with its hot shards and chief tenants",
    query: z.strictObject({ maxAge }),
    response: { 200: statsSchema },
  },
  "POST /keyspaces/:name/stats": {
    description: "Measure a keyspace now",
    body: measureRequest.nullish(),
    response: { 200: statsSchema },
  },
  "GET /keyspaces/:name/stats/shards": {
    description: "Each shard's size and rates",
    query: shardsQuery,
    response: { 200: z.array(shardStatsSchema) },
  },
};

import {
  countSchema,
  named,
  nameSchema,
  type ShardStats,
  shardStatsSchema,
  statsSchema,
} from "@reshard/contract";
import type { Control, ShardFigures, StoredStats } from "@reshard/control";
import { MAX_SHARDS } from "@reshard/shardmap";
import { loadOf } from "@reshard/units";
import { measure, recentStats } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageSchema } from "../http/paging.ts";
import { showShard, showStats } from "./view.ts";

const maxAge = countSchema(5, 86_400).default(600).describe("Seconds. An older measurement is taken again");

const shardsQuery = pageSchema(1000, MAX_SHARDS).extend({
  maxAge,
  node: nameSchema.optional(),
  sort: z.enum(["id", "bytes", "rows", "reads", "writes", "load"]).default("id"),
});

const measureRequest = z.strictObject({
  seconds: z.int().min(2).max(120).default(10).describe("How long to watch the counters"),
});

export function statsRoutes(api: Api, control: Control, closing: AbortSignal): void {
  async function show(keyspace: string, stats: StoredStats) {
    const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
    return showStats(keyspace, stats, await control.nodes.list(), reserved);
  }

  api.get(
    "/keyspaces/:name/stats",
    {
      schema: {
        description: "Sizes, rates and skew of a keyspace's nodes, with its hot shards and chief tenants",
        params: named,
        querystring: z.strictObject({ maxAge }),
        response: { 200: statsSchema },
      },
    },
    async ({ params: { name }, query }) => show(name, await recentStats(control, name, query.maxAge * 1000)),
  );

  api.post(
    "/keyspaces/:name/stats",
    {
      schema: {
        description: "Measure a keyspace now",
        params: named,
        body: measureRequest.nullish(),
        response: { 200: statsSchema },
      },
    },
    async ({ params: { name }, body }) => {
      const watchMs = measureRequest.parse(body ?? {}).seconds * 1000;
      return show(name, await measure(control, name, { watchMs, signal: closing }));
    },
  );

  api.get(
    "/keyspaces/:name/stats/shards",
    {
      schema: {
        description: "Each shard's size and rates",
        params: named,
        querystring: shardsQuery,
        response: { 200: z.array(shardStatsSchema) },
      },
    },
    async ({ params, query: { maxAge, node, sort, limit, offset } }): Promise<ShardStats[]> => {
      const { measurement } = await recentStats(control, params.name, maxAge * 1000);
      const rank = (shard: ShardFigures) =>
        sort === "id" ? -shard.id : sort === "load" ? loadOf(shard) : shard[sort];
      return measurement.shards
        .filter((shard) => !node || shard.node === node)
        .sort((a, b) => rank(b) - rank(a))
        .slice(offset, offset + limit)
        .map(showShard);
    },
  );
}

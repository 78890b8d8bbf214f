import { measureRequest, type statsRoutes } from "@reshard/contract";
import type { Control, ShardFigures, StoredStats } from "@reshard/control";
import { loadOf } from "@reshard/units";
import { type Handlers, pageOf } from "../http/handlers.ts";
import { showShard, showStats } from "../stats-view.ts";

export function statsHandlers(control: Control, closing: AbortSignal): Handlers<typeof statsRoutes> {
  async function show(keyspace: string, stats: StoredStats) {
    const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
    return showStats(keyspace, stats, await control.nodes.list(), reserved);
  }
  const recent = async (keyspace: string, maxAgeMs: number) =>
    (await control.stats.recent(keyspace, maxAgeMs)) ?? control.operations.request("refresh-stats", keyspace);
  return {
    "GET /keyspaces/:name/stats": async ({ params: { name }, query }) =>
      show(name, await recent(name, query.maxAge * 1000)),

    async "POST /keyspaces/:name/stats"({ params: { name }, body }) {
      const watchMs = measureRequest.parse(body ?? {}).seconds * 1000;
      return show(name, await control.operations.request("measure", { keyspace: name, watchMs }, closing));
    },

    async "GET /keyspaces/:name/stats/shards"({ params, query: { maxAge, node, sort, ...page } }) {
      const { measurement } = await recent(params.name, maxAge * 1000);
      const rank = (shard: ShardFigures) =>
        sort === "id" ? -shard.id : sort === "load" ? loadOf(shard) : shard[sort];
      const shards = measurement.shards.filter((shard) => !node || shard.node === node);
      return pageOf(
        shards.sort((a, b) => rank(b) - rank(a)),
        page,
      ).map(showShard);
    },
  };
}

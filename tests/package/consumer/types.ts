import { createRouter, type Router } from "reshard/router";
import { type ShardMap, shardCount } from "reshard/shardmap";

export const open = async (url: string): Promise<Router> =>
  createRouter({ url, token: "token", keyspace: "app" });

export const count = (map: ShardMap): number => shardCount(map.routing);

// @ts-expect-error: were the types missing, anything would pass.
createRouter({ url: 7400 });

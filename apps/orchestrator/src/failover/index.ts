import type { Claimed } from "@reshard/contract";
import { claimedSchema, claimRequest, named } from "@reshard/contract";
import { claim, watchNodes } from "@reshard/worker";
import type { Feature } from "../feature.ts";

export const failover: Feature = {
  routes(api, control) {
    const description = "Makes a node the owner of shards that have none, with the data that it has of them";
    api.post(
      "/nodes/:name/claim",
      { schema: { description, params: named, body: claimRequest, response: { 200: claimedSchema } } },
      async ({ params, body: { keyspace, shards } }): Promise<Claimed> => ({
        keyspace,
        shards: await claim(control, params.name, keyspace, shards),
      }),
    );
  },
  start: watchNodes,
};

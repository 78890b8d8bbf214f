import { distinct, named, nameSchema } from "@reshard/contract";
import { MAX_SHARDS } from "@reshard/shardmap";
import { claim, watchNodes } from "@reshard/worker";
import { z } from "zod";
import type { Feature } from "../feature.ts";

const claimRequest = z.strictObject({ keyspace: nameSchema, shards: distinct(z.int().min(0), MAX_SHARDS) });

const claimedSchema = z.object({
  keyspace: z.string(),
  shards: z.array(z.object({ id: z.int(), node: z.string(), epoch: z.int() })),
});
export type Claimed = z.infer<typeof claimedSchema>;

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

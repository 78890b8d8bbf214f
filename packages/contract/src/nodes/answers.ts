import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { distinct, nameSchema } from "../shapes.ts";

export const nodeViewSchema = z.object({
  name: z.string(),
  url: z.string(),
  clientUrl: z.string().nullable(),
  identity: z.string(),
  region: z.string().nullable(),
  weight: z.number(),
  capacity: z.string().nullable(),
  timeline: z.int(),
  promotedAt: z.iso.datetime().nullable(),
  settled: z.boolean(),
  createdAt: z.iso.datetime(),
});
export type NodeView = z.infer<typeof nodeViewSchema>;

export const claimRequest = z.strictObject({
  keyspace: nameSchema,
  shards: distinct(z.int().min(0), MAX_SHARDS),
});

export const claimedSchema = z.object({
  keyspace: z.string(),
  shards: z.array(z.object({ id: z.int(), node: z.string(), epoch: z.int() })),
});
export type Claimed = z.infer<typeof claimedSchema>;

import { inspectedSchema, inspectionSchema, MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { distinct, nameSchema, pageSchema, sizeSchema, textSchema } from "./fields.ts";
import { nodeUrlSchema } from "./node-url.ts";

export const MAX_NODES = 1000;

export const nodeFields = z.strictObject({
  url: nodeUrlSchema,
  clientUrl: nodeUrlSchema.nullish(),
  region: textSchema(100).nullish(),
  weight: z.number().min(0).max(1e6).optional(),
  capacity: sizeSchema(2 ** 20, "1MB").nullish(),
});

const nodeViewSchema = z.object({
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

const claimRequest = z.strictObject({
  keyspace: nameSchema,
  shards: distinct(z.int().min(0), MAX_SHARDS),
});

const claimedSchema = z.object({
  keyspace: z.string(),
  shards: z.array(z.object({ id: z.int(), node: z.string(), epoch: z.int() })),
});
const nodeRequest = nodeFields.extend({ name: nameSchema });
export type NodeRequest = z.infer<typeof nodeRequest>;

const nodeChange = nodeFields
  .partial()
  .extend({ force: z.boolean().optional() })
  .refine(({ force, url }) => !force || url, { path: ["force"], message: "goes only with a url" });
export type NodeChange = z.infer<typeof nodeChange>;

export const nodeRoutes = {
  "POST /nodes": {
    description: "Registers a database as a node",
    body: nodeRequest,
    response: { 201: nodeViewSchema },
  },
  "GET /nodes": {
    description: "Lists the nodes by name",
    query: pageSchema(1000),
    response: { 200: z.array(nodeViewSchema) },
  },
  "GET /nodes/:name": { description: "Shows a node", response: { 200: nodeViewSchema } },
  "PATCH /nodes/:name": {
    description: "Changes a node, or points it at another server",
    body: nodeChange,
    response: { 200: nodeViewSchema },
  },
  "DELETE /nodes/:name": {
    description: "Forgets a node that holds no shards",
    response: { 200: nodeViewSchema },
  },
  "POST /nodes/:name/inspect": {
    description:
      "Draft a rows layout for the node's tables. It only reads, and answers when it has read them all",
    body: inspectionSchema,
    response: { 200: inspectedSchema },
  },
  "POST /nodes/:name/claim": {
    description: "Makes a node the owner of shards that have none, with the data that it has of them",
    body: claimRequest,
    response: { 200: claimedSchema },
  },
};

import {
  layoutSchema,
  MAX_SHARDS,
  refuse,
  routingSchema,
  type ShardMap,
  shardCount,
  shardMapSchema,
  validateMap,
} from "@reshard/shardmap";
import { z } from "zod";
import { readDocument } from "./document.ts";

const { keyspace: name, shards: placed } = shardMapSchema.shape;

/** A map, or the file that registers a keyspace. Unlike a router, this refuses a field that it does not know. */
const fileSchema = z.strictObject({
  ...shardMapSchema.partial().shape,
  name: name.optional(),
  description: z.string().nullish(),
  layout: layoutSchema.default({ kind: "schemas", pattern: "shard_%d" }),
  routing: routingSchema,
  nodes: z
    .array(z.union([name, z.object({ name })]))
    .max(MAX_SHARDS)
    .optional(),
  shards: z
    .array(placed.element.partial({ epoch: true }))
    .max(MAX_SHARDS)
    .optional(),
  placement: z
    .union([z.literal("round-robin"), z.record(name, z.array(z.int().min(0)).max(MAX_SHARDS))])
    .optional(),
});

/** The node of every shard in a file that names no nodes. */
const ANYWHERE = "(any)";

/** The valid map that a file describes. Shards that it does not place go round-robin. */
export async function readMapFile(file: string): Promise<ShardMap> {
  const data = await readDocument(file, fileSchema, SEE_DOCS);
  const { layout, routing, placement } = data;
  const given =
    typeof placement === "object"
      ? Object.entries(placement).flatMap(([node, ids]) => ids.map((id) => ({ id, node })))
      : data.shards;
  const nodes = data.nodes?.map((node) => (typeof node === "string" ? node : node.name)) ?? [
    ...new Set(given?.map(({ node }) => node)),
  ];
  if (nodes.length === 0 && !given) nodes.push(ANYWHERE);
  const length = Math.min(shardCount(routing), MAX_SHARDS);
  const shards =
    given ?? Array.from({ length }, (_, id) => ({ id, node: nodes[id % nodes.length] as string }));
  const map: ShardMap = {
    keyspace: data.keyspace ?? data.name ?? file,
    version: data.version ?? 1,
    layout,
    routing,
    shards: shards
      .map((shard) => ({ epoch: 1, ...shard }) as ShardMap["shards"][number])
      .sort((a, b) => a.id - b.id),
    nodes: nodes.map((name) => ({ name, address: "" })),
  };
  refuse(validateMap(map));
  return map;
}

const SEE_DOCS = "docs/routing.md describes the file and each rule's fields.";

import {
  changeRequestSchema,
  findingSchema,
  layoutSchema,
  MAX_SHARDS,
  nameSchema as nodeNameInMap,
  routingSchema,
  rowsLayoutSchema,
  ruleChangeSchema,
  shardMapSchema,
  traitsOf,
} from "@reshard/shardmap";
import { z } from "zod";
import { countSchema, distinct, nameSchema, pageSchema, textSchema } from "./fields.ts";
import { moveErrorSchema } from "./moves/move.ts";
import { MAX_NODES } from "./nodes.ts";

const description = textSchema(1000).nullable().optional();

const placement = z.union(
  [z.literal("round-robin"), z.record(nameSchema, z.array(z.int().min(0)).max(MAX_SHARDS))],
  { error: 'expected "round-robin" or {"node": [shards]}' },
);

export const keyspaceRequest = z
  .strictObject({
    name: nameSchema,
    layout: layoutSchema,
    routing: routingSchema,
    description,
    nodes: distinct(nameSchema, MAX_NODES).optional(),
    placement: placement.optional(),
    dryRun: z.boolean().default(false),
  })
  .refine((request) => traitsOf(request.layout).sharesTables || !request.placement, {
    path: ["placement"],
    error: "only the rows layout takes one: a schema is placed where it is",
  });
export type KeyspaceRequest = z.infer<typeof keyspaceRequest>;

const keyspaceChange = z
  .strictObject({ description, layout: rowsLayoutSchema.optional() })
  .refine((change) => Object.keys(change).length > 0, "give description or layout");

/** A change of rule that has begun, and that any worker finishes. */
const pendingChangeSchema = z.object({
  id: z.string(),
  change: ruleChangeSchema,
  /** The map that it starts from. */
  version: z.int(),
  /** Further changes, to follow it. */
  rest: z.array(ruleChangeSchema),
});
export type PendingChange = z.infer<typeof pendingChangeSchema>;

const rule = { name: z.string(), layout: layoutSchema, routing: routingSchema };

export const keyspaceSchema = z.object({
  ...rule,
  generation: z.int().describe("Rises when the routing changes"),
  changing: pendingChangeSchema.nullable().describe("A change of the routing that is under way"),
  heir: z.string().nullable().describe("The node that its home is being handed over to"),
  description: z.string().nullable(),
  version: z.int().describe("Of its map"),
  createdAt: z.iso.datetime(),
});

export type KeyspaceView = z.infer<typeof keyspaceSchema>;

const rehearsalSchema = z
  .object({
    ...rule,
    placement: z.record(z.string(), z.array(z.int())).describe("Each node's shards"),
    blocks: z
      .array(z.object({ sequence: z.string(), node: z.string(), min: z.string(), max: z.string() }))
      .describe("The values of a sequence that a node will hand out"),
    findings: z.array(findingSchema),
    warnings: z.array(findingSchema),
  })
  .describe("A dry run");
export type Rehearsal = z.infer<typeof rehearsalSchema>;

const referenceSchema = z.object({
  id: z.string(),
  home: z.string(),
  node: z.string(),
  current: z.boolean(),
  ending: z.boolean(),
  lagBytes: z.string().nullable(),
  waitingFor: z.string().nullable(),
  error: moveErrorSchema.nullable(),
});
export type ReferenceView = z.infer<typeof referenceSchema>;

const mapVersionSchema = z.object({
  version: z.int(),
  at: z.iso.datetime(),
  reason: z.string(),
  move: z.string().nullable(),
  shards: shardMapSchema.shape.shards.describe("Those that this version changed"),
});

const keyRouteSchema = z.object({ shard: z.int(), node: z.string(), version: z.int() });

const homeRequestSchema = z.strictObject({
  node: nodeNameInMap.describe("The new home. It must have a shard of the keyspace"),
  maxPauseMs: z.int().min(10).max(60_000).default(500).describe("How long writers of reference tables wait"),
  ignoreStandbys: z.array(z.string()).max(100).optional().describe("The standbys not to wait for"),
});

const homeAnswerSchema = z.object({
  home: z.string(),
  pauseMs: z.number().nullable().describe("How long the old home held writers. null if nothing changed"),
  warnings: z.array(findingSchema),
});
export type HomeAnswer = z.infer<typeof homeAnswerSchema>;

const routingAnswerSchema = z.object({
  change: ruleChangeSchema,
  /** The groups of shards that must each be brought to one node first. */
  apart: z.array(z.array(z.int())),
  /** The map after the change. Null in a dry run while any shards are apart. */
  map: shardMapSchema.nullable(),
});
export type RoutingAnswer = z.infer<typeof routingAnswerSchema>;

export type HomeRequest = z.infer<typeof homeRequestSchema>;

const mapQuery = z
  .strictObject({
    version: countSchema(1).optional().describe("The map as it was at this version"),
    after: countSchema(0).optional().describe("Wait up to 25 s for a version later than this"),
  })
  .refine(
    (query) => query.version === undefined || query.after === undefined,
    "give version or after, not both",
  );

const routingQuery = z.strictObject({
  /** Refuse unless the rule is still at this generation. */
  generation: countSchema(1).optional(),
  dryRun: z.stringbool().default(false),
});

export const keyspaceRoutes = {
  "POST /keyspaces": {
    description: "Register a keyspace, adopting its data where it is",
    body: keyspaceRequest,
    response: { 200: rehearsalSchema, 201: keyspaceSchema },
  },
  "GET /keyspaces": {
    description: "List the keyspaces by name",
    query: pageSchema(1000),
    response: { 200: z.array(keyspaceSchema) },
  },
  "GET /keyspaces/:name": { description: "Show a keyspace", response: { 200: keyspaceSchema } },
  "PATCH /keyspaces/:name": {
    description: "Change a keyspace's description, or its rows layout",
    body: keyspaceChange,
    response: { 200: keyspaceSchema },
  },
  "DELETE /keyspaces/:name": {
    description: "Forget a keyspace. Its data stays",
    query: z.strictObject({
      force: z.stringbool().default(false).describe("Skip the nodes that cannot be reached"),
    }),
    response: { 200: keyspaceSchema },
  },
  "GET /keyspaces/:name/references": {
    description: "List how each node's copy of the reference tables stands",
    query: pageSchema(1000),
    response: { 200: z.array(referenceSchema) },
  },
  "GET /keyspaces/:name/map": {
    description: "Show which node owns each shard",
    query: mapQuery,
    response: { 200: shardMapSchema },
  },
  "GET /keyspaces/:name/history": {
    description: "List the map's versions, newest first",
    query: pageSchema().extend({
      before: countSchema(1).optional().describe("Only versions before this one"),
    }),
    response: { 200: z.array(mapVersionSchema) },
  },
  "GET /keyspaces/:name/route": {
    description: "Find a key's shard and node",
    query: z.strictObject({ key: z.string().describe("Join the parts of a compound key with `:`") }),
    response: { 200: keyRouteSchema },
  },
  "POST /keyspaces/:name/routing": {
    description: "Change a keyspace's routing rule while it serves. No row changes its node.",
    query: routingQuery,
    body: changeRequestSchema,
    response: { 200: routingAnswerSchema },
  },
  "POST /keyspaces/:name/home": {
    description: "Make another node the home of a rows keyspace, where its reference tables are written.",
    body: homeRequestSchema,
    response: { 200: homeAnswerSchema },
  },
};

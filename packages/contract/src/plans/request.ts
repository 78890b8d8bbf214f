import { keyTextSchema, MAX_SHARDS, MEASURES, timeWindowSchema } from "@reshard/shardmap";
import { z } from "zod";
import { distinct, nameSchema, sizeSchema } from "../fields.ts";
import { moveRequest } from "../moves/options.ts";
import { MAX_NODES } from "../nodes.ts";

const MAX_MOVES = 4096;

const { keyspace, shards, to, dryRun: _, ...moveFields } = moveRequest.shape;

/** Every option of a move. A plan gives them to each of its own. */
export type PlanMoveOptions = z.infer<z.ZodObject<typeof moveFields>>;

/** Takes a move's options out of a request that has been parsed. */
export const pickMoveOptions = (request: PlanMoveOptions): PlanMoveOptions =>
  Object.fromEntries(Object.entries(request).filter(([field]) => field in moveFields)) as PlanMoveOptions;

export const shareSchema = (example: number, max: number) => {
  const expected = `expected a share from 0 to ${max}, such as ${example} for ${example * 100}%`;
  return z.number(expected).min(0, expected).max(max, expected).default(example);
};

export const placingFields = {
  by: z.enum(MEASURES).default("count"),
  nodes: distinct(nameSchema, MAX_NODES).optional().describe("Only these take part"),
  capacity: z
    .record(
      nameSchema,
      z.strictObject({ bytes: sizeSchema(1, "1B").optional(), load: z.number().positive().optional() }),
    )
    .refine((nodes) => Object.keys(nodes).length <= MAX_NODES, `expected at most ${MAX_NODES} nodes`)
    .default({}),
  headroom: shareSchema(0.6, 4).describe("A node with a capacity must keep room to grow by this share"),
  tolerance: shareSchema(0.1, 4).describe("By bytes or load, nodes that differ by less count as even"),
};
export type Placing = z.infer<z.ZodObject<typeof placingFields>>;

export const runningFields = {
  movesPerNode: z.int().min(1).max(64).default(2),
  window: timeWindowSchema.nullable().default(null),
  ...moveFields,
};

const shard = z.int().min(0);

const goal = <Name extends string, Fields extends z.ZodRawShape>(name: Name, fields: Fields) =>
  z.strictObject({ keyspace, goal: z.literal(name), ...fields, ...runningFields });

const listedMoves = z
  .array(z.strictObject({ shards, to, from: nameSchema.optional() }))
  .min(1)
  .max(MAX_MOVES)
  .refine((moves) => {
    const all = moves.flatMap((move) => move.shards);
    return all.length <= MAX_SHARDS && new Set(all).size === all.length;
  }, "lists a shard twice");

export const planRequest = z.discriminatedUnion(
  "goal",
  [
    goal("rebalance", placingFields),
    goal("drain", { node: nameSchema, ...placingFields }),
    goal("isolate", {
      key: z.union([keyTextSchema, z.int()]),
      node: nameSchema.optional(),
      ...placingFields,
    }),
    goal("split", {
      shard: shard.optional(),
      at: z.union([keyTextSchema, z.int().transform(String)]).optional(),
      to: to.optional(),
    }).refine(
      (split) => split.shard !== undefined || (split.at === undefined && split.to === undefined),
      '"at" and "to" need a "shard"',
    ),
    goal("merge", { shards: z.tuple([shard, shard]).optional(), to: to.optional() }),
    goal("moves", { moves: listedMoves }).extend({ goal: z.literal("moves").optional() }),
  ],
  { error: 'expected a "goal" (rebalance, drain, isolate, split or merge), or a list of "moves"' },
);
export type PlanRequest = z.infer<typeof planRequest>;
export type RequestFor<Goal> = Extract<PlanRequest, { goal: Goal }>;

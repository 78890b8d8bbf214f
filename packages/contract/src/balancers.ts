import { MEASURES, timeWindowSchema } from "@reshard/shardmap";
import { z } from "zod";
import { milliseconds, pageSchema, quantity, sizeSchema } from "./fields.ts";
import { moveOptionsSchema } from "./moves/move.ts";
import { placingFields, runningFields, shareSchema } from "./plans/request.ts";

const HOUR = 3_600_000;
const period = quantity(
  milliseconds,
  1000,
  30 * 24 * HOUR,
  'expected seconds or a duration such as "5m", from 1s to 30d',
);
const modeSchema = z.enum(["propose", "run"]);

const balancerRequest = z
  .strictObject({
    mode: modeSchema.default("propose"),
    ...placingFields,
    threshold: shareSchema(0.25, 10).describe("It acts on a skew above 1 + this"),
    patience: z.int().min(1).max(1000).default(3),
    interval: period.default(HOUR / 12),
    cooldown: period.default(HOUR),
    splitAbove: sizeSchema(2 ** 16, "64kB")
      .nullable()
      .default(null),
    ...runningFields,
    // Nobody is there to ask for cleanup, and shards cannot move again until then.
    retain: runningFields.retain.unwrap().default(HOUR),
  })
  .refine(({ threshold, tolerance }) => threshold > tolerance, {
    path: ["threshold"],
    error: "must be above the tolerance, or every plan would call for the next",
  });
export type BalancerSettings = z.infer<typeof balancerRequest>;

export const balancerSchema = z.object({
  keyspace: z.string(),
  mode: modeSchema,
  by: z.enum(MEASURES),
  nodes: z.array(z.string()).nullable(),
  capacity: z.record(z.string(), z.object({ bytes: z.string().optional(), load: z.number().optional() })),
  headroom: z.number(),
  tolerance: z.number(),
  threshold: z.number(),
  patience: z.int(),
  intervalMs: z.number(),
  cooldownMs: z.number(),
  splitAbove: z.string().nullable(),
  movesPerNode: z.int(),
  window: timeWindowSchema.nullable(),
  options: moveOptionsSchema,
  note: z.string().nullable().describe("What its last check found"),
  plan: z.string().nullable().describe("Its latest plan"),
  lookedAt: z.iso.datetime().nullable(),
});
export type BalancerView = z.infer<typeof balancerSchema>;

export const balancerRoutes = {
  "GET /balancers": {
    description: "List the balancers",
    query: pageSchema(1000),
    response: { 200: z.array(balancerSchema) },
  },
  "GET /keyspaces/:name/balancer": {
    description: "A balancer's settings, and what its last check found",
    response: { 200: balancerSchema },
  },
  "PUT /keyspaces/:name/balancer": {
    description: "Turn a balancer on, or replace its settings",
    body: balancerRequest,
    response: { 200: balancerSchema },
  },
  "DELETE /keyspaces/:name/balancer": {
    description: "Turn a balancer off. A plan that has started goes on",
    response: { 200: balancerSchema },
  },
};

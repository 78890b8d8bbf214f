import type { MoveOptions } from "@reshard/control";
import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { distinct, nameSchema } from "../http/shapes.ts";

const day = 86_400_000;
const gibibyte = 2 ** 30;

/** A number with one of `units`, or a bare number of the unit named "". */
function quantity(units: Record<string, number>, min: number, max: number, expected: string) {
  return z.union([z.string(), z.number()], expected).transform((value, context) => {
    const [, digits, unit = ""] = /^(\d{1,20}(?:\.\d{1,20})?) ?([a-z]{0,3})$/i.exec(String(value)) ?? [];
    const amount = Math.round(Number(digits) * (units[unit] ?? Number.NaN));
    if (amount >= min && amount <= max) return amount;
    context.addIssue(expected);
    return z.NEVER;
  });
}

const milliseconds = { "": 1000, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: day };
// PostgreSQL's own units, where kB is 1024 bytes.
const bytes = Object.fromEntries([
  ["", 1],
  ["B", 1],
  ["kB", 1024],
  ...["K", "M", "G", "T"].flatMap((prefix, index) =>
    ["B", "iB"].map((unit) => [prefix + unit, 1024 ** (index + 1)]),
  ),
]);

export const moveRequest = z.strictObject({
  keyspace: nameSchema,
  shards: distinct(z.int().min(0), MAX_SHARDS),
  to: nameSchema,
  cutover: z.enum(["auto", "manual"]).default("auto"),
  maxPauseMs: z.int().min(10).max(60_000).default(500),
  retain: quantity(milliseconds, 0, 365 * day, 'expected seconds or a duration such as "24h", up to 365d')
    .nullable()
    .default(null),
  maxSnapshotAge: quantity(
    milliseconds,
    100,
    7 * day,
    'expected seconds or a duration such as "10m", from 100ms to 7d',
  ).default(600_000),
  maxRetainedWal: quantity(
    bytes,
    2 ** 20,
    2 ** 50,
    'expected bytes or a size such as "16GB", from 1MB to 1024TB',
  ).default(16 * gibibyte),
  connections: z.int().min(1).max(32).default(2),
  acknowledge: z
    .array(z.string().regex(/^[a-z][a-z0-9-]{0,63}$/, "expected a finding's code"))
    .max(100)
    .default([]),
  dryRun: z.boolean().default(false),
});
export type MoveRequest = z.infer<typeof moveRequest>;

export const optionsOf = (request: MoveRequest): MoveOptions => ({
  cutover: request.cutover,
  maxPauseMs: request.maxPauseMs,
  retainMs: request.retain,
  maxRetainedWal: String(request.maxRetainedWal),
  maxSnapshotAgeMs: request.maxSnapshotAge,
  connections: request.connections,
  acknowledge: request.acknowledge,
});

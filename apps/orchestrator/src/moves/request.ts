import type { BrakeOptions, MoveOptions } from "@reshard/control";
import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { distinct, nameSchema, textSchema } from "../http/shapes.ts";

const day = 86_400_000;
const gibibyte = 2 ** 30;

/** A number with one of `units`, or a bare number of the unit named "". */
export function quantity(units: Record<string, number>, min: number, max: number, expected: string) {
  return z
    .union([z.string(), z.number()], expected)
    .describe(expected.replace("expected", "Takes"))
    .transform((value, context) => {
      const [, digits, unit = ""] = /^(\d{1,20}(?:\.\d{1,20})?) ?([a-z]{0,3})$/i.exec(String(value)) ?? [];
      const amount = Math.round(Number(digits) * (units[unit] ?? Number.NaN));
      if (amount >= min && amount <= max) return amount;
      context.addIssue(expected);
      return z.NEVER;
    });
}

export const milliseconds = { "": 1000, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: day };
// PostgreSQL's own units, where kB is 1024 bytes.
export const bytes = Object.fromEntries([
  ["", 1],
  ["B", 1],
  ["kB", 1024],
  ...["K", "M", "G", "T"].flatMap((prefix, index) =>
    ["B", "iB"].map((unit) => [prefix + unit, 1024 ** (index + 1)]),
  ),
]);

/** Bytes, as a string. */
export const sizeSchema = (min: number, least: string) =>
  quantity(bytes, min, 2 ** 50, `expected bytes or a size such as "16GB", from ${least} to 1024TB`).transform(
    String,
  );

const names = z.array(textSchema(63).min(1)).max(100);

const brakes = {
  connections: z.int().min(1).max(32),
  maxRetainedWal: sizeSchema(2 ** 20, "1MB"),
  maxBytesPerSecond: sizeSchema(2 ** 16, "64kB").nullable(),
  maxReplicaLag: quantity(
    milliseconds,
    100,
    7 * day,
    'expected seconds or a duration such as "30s", from 100ms to 7d',
  ).nullable(),
  minFreeSpace: sizeSchema(0, "0").nullable(),
  ignoreStandbys: names,
};

export const brakesRequest = z.strictObject(brakes).partial();

export const brakesOf = ({
  maxReplicaLag,
  ...rest
}: z.infer<typeof brakesRequest>): Partial<BrakeOptions> => ({
  ...rest,
  maxReplicaLagMs: maxReplicaLag,
});

export const moveRequest = z
  .strictObject({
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
    maxRetainedWal: brakes.maxRetainedWal.default(String(16 * gibibyte)),
    connections: brakes.connections.default(2),
    maxBytesPerSecond: brakes.maxBytesPerSecond.default(null),
    maxReplicaLag: brakes.maxReplicaLag.default(30_000),
    minFreeSpace: brakes.minFreeSpace.default(String(gibibyte)),
    ignoreStandbys: names.default([]),
    publications: names.default([]),
    acknowledge: z
      .array(z.string().regex(/^[a-z][a-z0-9-]{0,63}$/, "expected a finding's code"))
      .max(100)
      .default([]),
    dryRun: z.boolean().default(false),
  })
  .meta({ example: { keyspace: "app", shards: [0], to: "pg2", dryRun: true } });
export type MoveRequest = z.infer<typeof moveRequest>;

export const optionsOf = (
  request: Omit<MoveRequest, "keyspace" | "shards" | "to" | "dryRun">,
): MoveOptions => ({
  cutover: request.cutover,
  maxPauseMs: request.maxPauseMs,
  retainMs: request.retain,
  maxRetainedWal: request.maxRetainedWal,
  maxBytesPerSecond: request.maxBytesPerSecond,
  maxReplicaLagMs: request.maxReplicaLag,
  minFreeSpace: request.minFreeSpace,
  ignoreStandbys: request.ignoreStandbys,
  publications: request.publications,
  maxSnapshotAgeMs: request.maxSnapshotAge,
  connections: request.connections,
  acknowledge: request.acknowledge,
});

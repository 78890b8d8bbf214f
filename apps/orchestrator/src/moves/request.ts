import type { BrakeOptions, MoveOptions } from "@reshard/control";
import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { day, milliseconds, quantity, sizeSchema } from "../http/quantities.ts";
import { distinct, nameSchema, textSchema } from "../http/shapes.ts";

const gibibyte = 2 ** 30;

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

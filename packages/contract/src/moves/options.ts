import { MAX_SHARDS } from "@reshard/shardmap";
import { z } from "zod";
import { day, distinct, milliseconds, nameSchema, quantity, sizeSchema, textSchema } from "../fields.ts";
import { MAX_PAUSE_MS, type MoveOptions } from "./move.ts";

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

const options = {
  cutover: z.enum(["auto", "manual"]),
  maxPauseMs: z.int().min(10).max(MAX_PAUSE_MS),
  retain: quantity(
    milliseconds,
    0,
    365 * day,
    'expected seconds or a duration such as "24h", up to 365d',
  ).nullable(),
  maxSnapshotAge: quantity(
    milliseconds,
    100,
    7 * day,
    'expected seconds or a duration such as "10m", from 100ms to 7d',
  ),
  publications: names,
  acknowledge: z.array(z.string().regex(/^[a-z][a-z0-9-]{0,63}$/, "expected a finding's code")).max(100),
};

/** The body of a PATCH: any of a move's options. */
export const optionsRequest = z.strictObject({ ...options, ...brakes }).partial();
export type OptionsRequest = z.infer<typeof optionsRequest>;

export const changesOf = ({
  retain,
  maxSnapshotAge,
  maxReplicaLag,
  ...rest
}: OptionsRequest): Partial<MoveOptions> => ({
  ...rest,
  retainMs: retain,
  maxSnapshotAgeMs: maxSnapshotAge,
  maxReplicaLagMs: maxReplicaLag,
});

export const moveRequest = z
  .strictObject({
    keyspace: nameSchema,
    shards: distinct(z.int().min(0), MAX_SHARDS),
    to: nameSchema,
    cutover: options.cutover.default("auto"),
    maxPauseMs: options.maxPauseMs.default(500),
    retain: options.retain.default(null),
    maxSnapshotAge: options.maxSnapshotAge.default(600_000),
    maxRetainedWal: brakes.maxRetainedWal.default(String(16 * gibibyte)),
    connections: brakes.connections.default(2),
    maxBytesPerSecond: brakes.maxBytesPerSecond.default(null),
    maxReplicaLag: brakes.maxReplicaLag.default(30_000),
    minFreeSpace: brakes.minFreeSpace.default(String(gibibyte)),
    ignoreStandbys: names.default([]),
    publications: names.default([]),
    acknowledge: options.acknowledge.default([]),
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

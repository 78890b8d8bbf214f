import type { BalancerSettings } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { baseCount, ReshardError } from "@reshard/shardmap";
import type { Outline } from "../plans/outline.ts";
import { split } from "../plans/rule-goals.ts";
import type { Situation, WeighedShard } from "../plans/situation.ts";

/** A shard that has moved stays for this many cooldowns. */
const SETTLING = 4;
const SPLIT_TRIES = 5;
/** A range of which one key has this share gains nothing from a split. */
const ONE_TENANT = 0.9;

export async function withSettling(
  control: Control,
  situation: Situation,
  { cooldown }: BalancerSettings,
): Promise<Situation> {
  const moves = await control.stats.disturbances(situation.map.keyspace, SETTLING * cooldown);
  const moved = new Set(moves.flatMap(({ shards }) => shards.map(({ id }) => id)));
  const shards = situation.shards.map((shard) =>
    moved.has(shard.id) ? { ...shard, must: "stay" as const } : shard,
  );
  return { ...situation, shards };
}

/** The ranges over the limit, the biggest first. */
export function findOvergrown(
  { shards, map, measurement, hasMoves }: Situation,
  { splitAbove }: BalancerSettings,
): WeighedShard[] {
  if (splitAbove === null || hasMoves) return [];
  const isOneTenant = ({ id, bytes }: WeighedShard) =>
    measurement.biggest.some((tenant) => tenant.shard === id && tenant.bytes >= ONE_TENANT * bytes);
  return shards
    .slice(0, baseCount(map.routing))
    .filter((shard) => shard.bytes > Number(splitAbove) && !isOneTenant(shard))
    .sort((a, b) => b.bytes - a.bytes);
}

/** Splits the first that has a median. Finding one reads the shard's rows, so this waits until the balancer acts. */
export async function splitOne(
  control: Control,
  situation: Situation,
  shards: WeighedShard[],
): Promise<Outline | undefined> {
  for (const { id } of shards.slice(0, SPLIT_TRIES)) {
    const outline = await split(control, situation, { shard: id }).catch((error) =>
      error instanceof ReshardError && error.code === "no-median" ? undefined : Promise.reject(error),
    );
    if (outline) return outline;
  }
  return undefined;
}

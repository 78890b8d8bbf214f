import type { Control } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { atLength } from "@reshard/node";
import {
  type ChangeRequest,
  ReshardError,
  type RuleChange,
  type ShardMap,
  siblingsOf,
} from "@reshard/shardmap";

/** The exact change that a request asks for, or why the rule cannot take it. Changes nothing. */
export async function resolveChange(
  control: Control,
  keyspace: string,
  request: ChangeRequest,
): Promise<RuleChange> {
  const map = await control.keyspaces.map(keyspace);
  const change =
    request.kind === "split"
      ? { ...request, at: request.at ?? (await medianOf(control, map, request.shard)) }
      : request;
  siblingsOf(map, change);
  return change;
}

async function medianOf(control: Control, map: ShardMap, shard: number): Promise<string> {
  const { keyspace: name, routing } = map;
  const { onNodes } = layoutOf(name, map).rules;
  const owner = map.shards[shard];
  // No bound could make such a split right, and the rule's own check says why.
  if (!onNodes || routing.kind !== "range" || !routing.ranges[shard] || !owner) return "";
  const median = await atLength(await control.nodeAddress(owner.node), (client) =>
    onNodes.findMedian(client, routing, shard),
  );
  if (median !== undefined) return median;
  const message = `Shard ${shard} of ${name} has rows of fewer than two keys, so it has no median`;
  throw new ReshardError("no-median", message, 'Say where to split it with "at".');
}

import { randomUUID } from "node:crypto";
import type { RoutingAnswer } from "@reshard/contract";
import type { Control, Requests } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { atLength } from "@reshard/node";
import {
  applyChange,
  type ChangeRequest,
  hasCode,
  ReshardError,
  type RuleChange,
  type ShardMap,
  siblingsOf,
} from "@reshard/shardmap";
import { type Change, changeKeyspace } from "./changing.ts";
import { recoverHome } from "./home/recover.ts";

/** Makes the change of the routing rule that a request asks for, or in a dry run says what it would be. */
export async function changeRouting(
  control: Control,
  { keyspace, id, request, generation, dryRun }: Requests["change-routing"]["input"],
): Promise<RoutingAnswer> {
  // The map is read first. If an earlier try under the same id is published between the two reads, this
  // try is left with a stale generation and is refused, and does not make the change twice.
  const map = await control.keyspaces.map(keyspace);
  const made = await control.keyspaces.changes.withId(keyspace, id);
  if (made) return { change: made, apart: [], map: await control.keyspaces.map(keyspace) };
  const change = await resolveChange(control, keyspace, request);
  if (!dryRun)
    return {
      change,
      apart: [],
      map: await reshape(control, keyspace, change, generation ?? map.generation ?? 1, id),
    };
  const apart = siblingsOf(map, change).filter(
    (group) => new Set(group.map((shard) => map.shards[shard]?.node)).size > 1,
  );
  return { change, apart, map: apart.length > 0 ? null : applyChange(map, change) };
}

/**
 * Changes a keyspace's rule, and gives the map afterward. It does nothing if that change was already made
 * to that generation.
 */
export function reshape(
  control: Control,
  keyspace: string,
  change: RuleChange,
  fromGeneration: number,
  id: string = randomUUID(),
): Promise<ShardMap> {
  const { changes } = control.keyspaces;
  const make = async (held: Change) => {
    const { publish } = held;
    await finishChanges(control, held);
    // A change publishes the layout that it began with, and so would undo a handover that ends meanwhile.
    await control.keyspaces.refuseChanging(keyspace);
    const map = await control.keyspaces.map(keyspace);
    const { rules } = layoutOf(keyspace, map);
    if (await changes.made(keyspace, change, fromGeneration + (rules.onNodes ? 1 : 0))) return map;
    if ((map.generation ?? 1) !== fromGeneration) {
      throw new ReshardError(
        "map-changed",
        `The routing of ${keyspace} is at generation ${map.generation ?? 1}, not ${fromGeneration}`,
        "Look at the routing as it is now, and ask again.",
      );
    }
    await rules.prepare(map, change, control);
    if (rules.onNodes) {
      await publish(() => changes.begin(keyspace, { id, change, version: map.version, rest: [] }));
      await finishChanges(control, held);
    } else await publish(() => changes.publish(map, applyChange(map, change), id, change));
    return control.keyspaces.map(keyspace);
  };
  const nodes = change.kind === "add-shard" ? [change.node] : [];
  return changeKeyspace(control, keyspace, "a change of routing", make, { nodes });
}

/**
 * Finishes a change of home or of routing that a crash or an outage has cut short. One that is still under way holds
 * the keyspace's lock, and leaves nothing to do.
 */
export async function finishUnfinishedChange(
  control: Control,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const finish = async (held: Change) => {
    await recoverHome(control, held);
    await finishChanges(control, held);
  };
  await changeKeyspace(control, name, "an unfinished change of routing or of home", finish, { signal }).catch(
    (error) => hasCode(error, "lock-timeout") || Promise.reject(error),
  );
}

/** Takes the keyspace's recorded change, if it has one, to its end. Every step can be repeated. */
async function finishChanges(control: Control, held: Change): Promise<void> {
  const { keyspace: name, publish } = held;
  const { changes } = control.keyspaces;
  const { changing } = await control.keyspaces.get(name);
  if (!changing) return;
  const { id, change, version, rest } = changing;
  const map = await control.keyspaces.map(name, version);
  const publishMap = () => publish(() => changes.publish(map, applyChange(map, change), id, change));
  const outcome = await layoutOf(name, map).rules.onNodes?.rollOut(map, change, control, publishMap);

  const [first, ...later] = [...(outcome?.restoring ?? []), ...rest];
  const latest = (await control.keyspaces.get(name)).version;
  const following = first ? { id: randomUUID(), change: first, version: latest, rest: later } : null;
  await publish(() => changes.end(name, id, following));
  await finishChanges(control, held);
  if (outcome?.refusal) throw outcome.refusal;
}

/** The exact change that a request asks for, or why the rule cannot take it. Changes nothing. */
export async function resolveChange(
  control: Pick<Control, "keyspaces" | "nodes">,
  keyspace: string,
  request: ChangeRequest,
): Promise<RuleChange> {
  const map = await control.keyspaces.map(keyspace);
  const change =
    request.kind === "split"
      ? { ...request, at: request.at ?? (await medianOf(control.nodes, map, request.shard)) }
      : request;
  siblingsOf(map, change);
  return change;
}

async function medianOf(nodes: Control["nodes"], map: ShardMap, shard: number): Promise<string> {
  const { keyspace: name, routing } = map;
  const { onNodes } = layoutOf(name, map).rules;
  const owner = map.shards[shard];
  // No bound could make such a split right, and the rule's own check says why.
  if (!onNodes || routing.kind !== "range" || !routing.ranges[shard] || !owner) return "";
  const median = await atLength(await nodes.address(owner.node), (client) =>
    onNodes.findMedian(client, routing, shard),
  );
  if (median !== undefined) return median;
  const message = `Shard ${shard} of ${name} has rows of fewer than two keys, so it has no median`;
  throw new ReshardError("no-median", message);
}

import { randomUUID } from "node:crypto";
import type { Control } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { applyChange, ReshardError, type RuleChange, type ShardMap } from "@reshard/shardmap";
import { changeKeyspace, publish } from "../changing.ts";

export { resolveChange } from "./resolve.ts";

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
  const make = async () => {
    await finishChanges(control, keyspace);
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
      await publish(control, () => changes.begin(keyspace, { id, change, version: map.version, rest: [] }));
      await finishChanges(control, keyspace);
    } else await publish(control, () => changes.publish(map, applyChange(map, change), id, change));
    return control.keyspaces.map(keyspace);
  };
  const nodes = change.kind === "add-shard" ? [change.node] : [];
  return changeKeyspace(control, keyspace, "a change of routing", make, { nodes });
}

/** Takes the keyspace's recorded change, if it has one, to its end. Every step can be repeated. */
export async function finishChanges(control: Control, name: string): Promise<void> {
  const { changes } = control.keyspaces;
  const { changing } = await control.keyspaces.get(name);
  if (!changing) return;
  const { id, change, version, rest } = changing;
  const map = await control.keyspaces.map(name, version);
  const publishMap = () => publish(control, () => changes.publish(map, applyChange(map, change), id, change));
  const outcome = await layoutOf(name, map).rules.onNodes?.rollOut(map, change, control, publishMap);

  const [first, ...later] = [...(outcome?.restoring ?? []), ...rest];
  const latest = (await control.keyspaces.get(name)).version;
  const following = first ? { id: randomUUID(), change: first, version: latest, rest: later } : null;
  await publish(control, () => changes.end(name, id, following));
  await finishChanges(control, name);
  if (outcome?.refusal) throw outcome.refusal;
}

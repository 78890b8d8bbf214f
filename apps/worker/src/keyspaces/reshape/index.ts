import { randomUUID } from "node:crypto";
import type { Control } from "@reshard/control";
import { applyChange, ReshardError, type RuleChange, type ShardMap } from "@reshard/shardmap";
import { changeKeyspace, publish } from "../changing.ts";
import { finishChanges, rehearseChange } from "./rows.ts";
import { growSchemas } from "./schemas.ts";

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
    const shared = map.layout.kind === "rows";
    if (await changes.made(keyspace, change, fromGeneration + Number(shared))) return map;
    if ((map.generation ?? 1) !== fromGeneration) {
      throw new ReshardError(
        "map-changed",
        `The routing of ${keyspace} is at generation ${map.generation ?? 1}, not ${fromGeneration}`,
        "Look at the routing as it is now, and ask again.",
      );
    }
    if (shared) {
      await rehearseChange(control, map, change);
      await publish(control, () => changes.begin(keyspace, { id, change, version: map.version, rest: [] }));
      await finishChanges(control, keyspace);
    } else {
      const next = applyChange(map, change);
      await growSchemas(control, map, next);
      await publish(control, () => changes.publish(map, next, id, change));
    }
    return control.keyspaces.map(keyspace);
  };
  const nodes = change.kind === "add-shard" ? [change.node] : [];
  return changeKeyspace(control, keyspace, "a change of routing", make, { nodes });
}

import { randomUUID } from "node:crypto";
import type { Control } from "@reshard/control";
import { adoptRule, endOverlap } from "@reshard/layouts";
import { cannotConnect, onNode, readMembership, readMemberships, type Transition } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { applyChange, ReshardError, type RuleChange, type ShardMap } from "@reshard/shardmap";
import { publish } from "../changing.ts";
import { abandonedKeys, findStranded, keyInUse, restoring } from "./stranded.ts";

// A change leaves every key on its node, so the nodes can take it in any order and at any distance in time.

function transitionOf(map: ShardMap, next: ShardMap): Transition {
  const { keyspace, routing, generation = 1, shards: after } = next;
  return { keyspace, routing, generation, before: map.shards, after };
}

/** The nodes that have the keyspace. One that has no shards and is out of reach catches up before it gets any. */
async function findMembers(control: Control, { keyspace, shards }: ShardMap): Promise<NodeAddress[]> {
  const owners = new Set(shards.map(({ node }) => node));
  const looks = (await control.nodes.addresses()).map(async (node) => {
    if (owners.has(node.name)) return node;
    const known = await onNode(node, readMemberships).catch((error) =>
      cannotConnect(error) ? [] : Promise.reject(error),
    );
    return known.some((member) => member.keyspace.name === keyspace) ? node : [];
  });
  return (await Promise.all(looks)).flat();
}

/** Once a change has begun it only rolls forward, so each node first makes it and rolls it back. */
export async function rehearseChange(control: Control, map: ShardMap, change: RuleChange): Promise<void> {
  const { keyspace } = map;
  const [move] = await control.moves.unfinished(keyspace);
  if (move) {
    const message = `Keyspace ${keyspace} has move ${move.id}, which is ${move.state}`;
    throw new ReshardError(
      "keyspace-in-use",
      message,
      "Clean it up, or cancel it, before the routing changes.",
    );
  }
  if (change.kind === "add-shard" && !map.shards.some(({ node }) => node === change.node)) {
    const hint = "Add the shard on a node that has some, and move it.";
    throw new ReshardError("invalid-change", `Node ${change.node} has no shard of ${keyspace}`, hint);
  }
  const next = applyChange(map, change);
  const rehearsals = (await findMembers(control, map)).map((node) =>
    onNode(node, async (client) => {
      const member = await readMembership(client, keyspace);
      if ((member?.keyspace.generation ?? 1) > (map.generation ?? 1)) {
        const message = `Node ${node.name} has a later routing of ${keyspace} than the map`;
        throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
      }
      await adoptRule(client, node.name, transitionOf(map, next), { end: "rollback" });
    }),
  );
  await Promise.all(rehearsals);
  const stranded = await findStranded(control, next, abandonedKeys(map, next));
  if (stranded.length > 0) throw keyInUse(stranded);
}

/** Takes the keyspace's recorded change, if it has one, to its end. Every step can be repeated. */
export async function finishChanges(control: Control, name: string): Promise<void> {
  const { changes } = control.keyspaces;
  const { changing } = await control.keyspaces.get(name);
  if (!changing) return;
  const { id, change, version, rest } = changing;
  const map = await control.keyspaces.map(name, version);
  const next = applyChange(map, change);
  const transition = transitionOf(map, next);
  const members = await findMembers(control, map);

  // A reader with the old salts would miss what a writer with the new ones has written.
  const overlap = change.kind !== "salt" && change.kind !== "unsalt";
  await Promise.all(
    members.map((node) => onNode(node, (client) => adoptRule(client, node.name, transition, { overlap }))),
  );
  await publish(control, () => changes.publish(map, next, id, change));
  const quiet = await Promise.all(
    members.map((node) => onNode(node, (client) => endOverlap(client, transition))),
  );

  const abandoned = abandonedKeys(map, next);
  if (abandoned.length > 0 && quiet.includes(false)) {
    throw new ReshardError(
      "routing-changing",
      `A transaction from before the change of ${name}'s routing is still open, and may yet write a removed key`,
      "The change finishes by itself when that transaction ends.",
    );
  }
  const stranded = await findStranded(control, next, abandoned);
  const [first, ...later] = [...restoring(map, change, stranded), ...rest];
  const latest = (await control.keyspaces.get(name)).version;
  const following = first ? { id: randomUUID(), change: first, version: latest, rest: later } : null;
  await publish(control, () => changes.end(name, id, following));
  await finishChanges(control, name);
  if (stranded.length > 0) throw keyInUse(stranded);
}

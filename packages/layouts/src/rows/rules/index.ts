import type { Client, RowsKeyspace, Transition } from "@reshard/node";
import { onNode, readEveryNode, readMembership } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import type { RuleChange, ShardMap } from "@reshard/shardmap";
import { applyChange, ReshardError } from "@reshard/shardmap";
import { ownershipMismatch } from "../../keyspace-records.ts";
import type { Fleet, RollOut, RuleChanges } from "../../layout.ts";
import { readSharding } from "../tables/sharding.ts";
import { abandonedKeys, findMedian, findUsedKeys, keyInUse, restoring } from "./keys.ts";
import { adoptRule, endOverlap } from "./transition.ts";

/** A change leaves every key on its node, so the nodes can take it in any order and at any distance in time. */
export function rowsRules(keyspace: RowsKeyspace): RuleChanges {
  return {
    prepare: (map, change, fleet) => rehearse(keyspace, map, change, fleet),
    onNodes: {
      rollOut: (...args) => rollOut(keyspace, ...args),
      repeat: adoptRule,
      findMedian: async (client, rule, shard) =>
        findMedian(client, await readSharding(client, keyspace), rule, shard),
    },
  };
}

function transitionOf(map: ShardMap, next: ShardMap): Transition {
  const { keyspace, routing, generation = 1, shards: after } = next;
  return { keyspace, routing, generation, before: map.shards, after };
}

/** A node that owns no shard may be down: it catches up before it gets any. */
async function findMembers({ keyspace, shards }: ShardMap, fleet: Fleet): Promise<NodeAddress[]> {
  const owners = new Set(shards.map(({ node }) => node));
  const member = (client: Client) => readMembership(client, keyspace);
  const nodes = await readEveryNode(await fleet.nodes.addresses(), { member }, owners);
  return nodes.flatMap(({ node, member }) => (member || owners.has(node.name) ? node : []));
}

/** A recorded change only rolls forward, so each node first makes it in a transaction that is rolled back. */
async function rehearse(
  keyspace: RowsKeyspace,
  map: ShardMap,
  change: RuleChange,
  fleet: Fleet,
): Promise<void> {
  const { name } = keyspace;
  const [move] = await fleet.moves.unfinished(name);
  if (move) {
    const message = `Keyspace ${name} has move ${move.id}, which is ${move.state}`;
    throw new ReshardError(
      "keyspace-in-use",
      message,
      "Clean it up, or cancel it, before the routing changes.",
    );
  }
  if (change.kind === "add-shard" && !map.shards.some(({ node }) => node === change.node)) {
    const hint = "Add the shard on a node that has some, and move it.";
    throw new ReshardError("invalid-change", `Node ${change.node} has no shard of ${name}`, hint);
  }
  const next = applyChange(map, change);
  const rehearsals = (await findMembers(map, fleet)).map((node) =>
    onNode(node, async (client) => {
      if (((await readMembership(client, name))?.keyspace.generation ?? 1) > (map.generation ?? 1))
        throw ownershipMismatch(`Node ${node.name} has a later routing of ${name} than the map`);
      await adoptRule(client, node.name, transitionOf(map, next), { end: "rollback" });
    }),
  );
  await Promise.all(rehearsals);
  const used = await findUsedKeys(keyspace, next, abandonedKeys(map, next), fleet);
  if (used.length > 0) throw keyInUse(used);
}

async function rollOut(
  keyspace: RowsKeyspace,
  map: ShardMap,
  change: RuleChange,
  fleet: Fleet,
  publishMap: () => Promise<unknown>,
): Promise<RollOut> {
  const next = applyChange(map, change);
  const transition = transitionOf(map, next);
  const members = await findMembers(map, fleet);
  // A reader with the old salts would miss what a writer with the new ones has written.
  const overlap = change.kind !== "salt" && change.kind !== "unsalt";
  await Promise.all(
    members.map((node) => onNode(node, (client) => adoptRule(client, node.name, transition, { overlap }))),
  );
  await publishMap();
  const ended = await Promise.all(
    members.map((node) => onNode(node, (client) => endOverlap(client, transition))),
  );

  const abandoned = abandonedKeys(map, next);
  if (abandoned.length > 0 && ended.includes(false)) {
    throw new ReshardError(
      "routing-changing",
      `A transaction from before the change of ${keyspace.name}'s routing is still open, and may yet write a removed key`,
      "The change finishes by itself when that transaction ends.",
    );
  }
  const used = await findUsedKeys(keyspace, next, abandoned, fleet);
  return { restoring: restoring(map, change, used), refusal: used.length > 0 ? keyInUse(used) : null };
}

import type { RowsKeyspace } from "@reshard/node";
import { onNode, resolveOwner } from "@reshard/node";
import type { Finding, ShardMap } from "@reshard/shardmap";
import { refuse, shardCount } from "@reshard/shardmap";
import { ownerMissing } from "../../keyspace-records.ts";
import type { RegistrationRequest } from "../../layout.ts";
import { hasRows } from "../tables/expressions.ts";
import { shardedRoots } from "../tables/sharding.ts";
import type { NodeTables } from "./node-tables.ts";

type Placements = ShardMap["shards"];

/** Where each shard is: as the nodes have recorded, else as the request says, else in turn if there are no rows. */
export async function placeShards(
  { name, routing }: RowsKeyspace,
  found: NodeTables[],
  { placement, preferredNodes }: RegistrationRequest,
): Promise<Placements> {
  const nodes = found.map(({ node }) => node.name);
  if (found.some(({ member }) => member)) return placeByRecords(name, found);
  if (typeof placement === "object") return placeAsGiven(placement, nodes, shardCount(routing));
  if (!placement && found.length > 1 && (await Promise.all(found.map(holdsShardedRows))).includes(true)) {
    refuse([
      {
        code: "placement-needed",
        object: name,
        message: `The tables are on ${nodes.join(", ")} and hold rows, so reshard must be told which node has which shard.`,
        hint: 'Give "placement": "round-robin" for data split by hash mod N, or {"node": [shards]}. If one node has all the rows, name only that in "nodes".',
      },
    ]);
  }
  return Array.from({ length: shardCount(routing) }, (_, id) => {
    const preferred = preferredNodes(id, nodes);
    return { id, node: preferred[id % preferred.length] as string, epoch: 1 };
  });
}

function holdsShardedRows({ node, sharding }: NodeTables): Promise<boolean> {
  return onNode(node, async (client) => {
    for (const table of shardedRoots(sharding)) if (await hasRows(client, table)) return true;
    return false;
  });
}

function placeAsGiven(placement: Record<string, number[]>, nodes: string[], count: number): Placements {
  const findings: Finding[] = [];
  const find = (object: string, fault: string) =>
    findings.push({
      code: "invalid-placement",
      object,
      message: `In the placement, ${object} ${fault}.`,
      hint: `Place each of the shards 0 to ${count - 1} on exactly one of ${nodes.join(", ")}.`,
    });
  const owners = new Map<number, string>();
  for (const [node, shards] of Object.entries(placement)) {
    if (!nodes.includes(node)) find(`node ${node}`, "is not one that holds the tables");
    for (const id of shards) {
      if (id >= count) find(`shard ${id}`, "does not exist");
      if (owners.has(id)) find(`shard ${id}`, "is placed twice");
      owners.set(id, node);
    }
  }
  const placements = Array.from({ length: count }, (_, id) => ({ id, node: owners.get(id) ?? "", epoch: 1 }));
  for (const { id, node } of placements) if (!node) find(`shard ${id}`, "has no node");
  refuse(findings);
  return placements;
}

function placeByRecords(keyspace: string, found: NodeTables[]): Placements {
  const rows = found.flatMap(({ node, ownership }) =>
    ownership.filter((row) => row.keyspace === keyspace).map((row) => ({ ...row, node: node.name })),
  );
  // A registration that was cut short may have reached only some of its nodes.
  const unreached = found.filter(({ member }) => !member).map(({ node }) => node.name);
  const placements: Placements = [];
  const findings: Finding[] = [];
  for (const [id, known] of Map.groupBy(rows, ({ shard }) => shard)) {
    const { latest, claimants, owner } = resolveOwner(known);
    const [first, rival] = claimants;
    if (owner) placements.push({ id, node: owner.node, epoch: owner.epoch });
    else if (rival) {
      findings.push({
        code: "ambiguous-owner",
        object: `shard ${id}`,
        message: `Nodes ${first?.node} and ${rival.node} both own shard ${id} at epoch ${rival.epoch}.`,
        hint: 'Leave the node that is a copy out of "nodes".',
      });
    } else if (latest?.epoch === 1 && unreached.includes(latest.owner))
      placements.push({ id, node: latest.owner, epoch: 1 });
    else findings.push(ownerMissing(`shard ${id}`, `shard ${id}`, latest));
  }
  refuse(findings);
  return placements.sort((a, b) => a.id - b.id);
}

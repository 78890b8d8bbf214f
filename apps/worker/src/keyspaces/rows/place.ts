import type { KeyspaceRequest } from "@reshard/contract";
import type { Placement } from "@reshard/control";
import { type Finding, refuse, shardCount } from "@reshard/shardmap";
import { type Eligible, preferring } from "../regions.ts";
import { holdsShardedRows } from "./data.ts";
import type { Site } from "./site.ts";

/** Where each shard is: as the nodes have recorded, else as the request says, else in turn if there are no rows. */
export async function placeRows(
  request: KeyspaceRequest,
  sites: Site[],
  eligible: Eligible,
): Promise<Placement[]> {
  const { name, routing, placement } = request;
  const nodes = sites.map(({ node }) => node.name);
  if (sites.some(({ member }) => member)) return follow(name, sites);
  if (typeof placement === "object") return given(placement, nodes, shardCount(routing));
  if (!placement && sites.length > 1 && (await Promise.all(sites.map(holdsShardedRows))).includes(true)) {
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
    const allowed = preferring(nodes, (node) => eligible(id, node));
    return { id, node: allowed[id % allowed.length] as string, epoch: 1 };
  });
}

function given(placement: Record<string, number[]>, nodes: string[], count: number): Placement[] {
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

function follow(keyspace: string, sites: Site[]): Placement[] {
  const rows = sites.flatMap(({ node, ownership }) =>
    ownership.filter((row) => row.keyspace === keyspace).map((row) => ({ ...row, on: node.name })),
  );
  // A registration that was cut short may have reached only some of its nodes.
  const unreached = sites.filter(({ member }) => !member).map(({ node }) => node.name);
  const placements: Placement[] = [];
  const findings: Finding[] = [];
  for (const [id, known] of Map.groupBy(rows, ({ shard }) => shard)) {
    const { epoch, owner, on } = known.reduce((a, b) => (b.epoch > a.epoch ? b : a));
    const [claim, rival] = known.filter((row) => row.epoch === epoch && row.owned);
    const find = (code: string, message: string, hint: string) =>
      findings.push({ code, object: `shard ${id}`, message, hint });
    if (rival) {
      find(
        "ambiguous-owner",
        `Nodes ${claim?.on} and ${rival.on} both own shard ${id} at epoch ${epoch}.`,
        'Leave the node that is a copy out of "nodes".',
      );
    } else if (claim || (epoch === 1 && unreached.includes(owner))) {
      placements.push({ id, node: claim?.on ?? owner, epoch });
    } else {
      find(
        "owner-missing",
        `Node ${on} says that shard ${id} belongs to node ${owner}, and no node that was searched owns it.`,
        `Register node ${owner} and include it in "nodes". If it was searched, a cutover to it is unfinished, and needs the control database that ran it.`,
      );
    }
  }
  refuse(findings);
  return placements.sort((a, b) => a.id - b.id);
}

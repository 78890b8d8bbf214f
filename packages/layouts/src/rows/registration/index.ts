import { isDeepStrictEqual } from "node:util";
import { atLength, onNode, type RowsKeyspace, resolveOwner } from "@reshard/node";
import {
  describeRouting,
  type Finding,
  finding,
  ReshardError,
  type RowsLayout,
  refuse,
  type ShardMap,
  shardCount,
  validateLayout,
} from "@reshard/shardmap";
import { ownerMissing } from "../../keyspace-records.ts";
import type { Adoption, Fleet, RegistrationRequest } from "../../layout.ts";
import { checkUnfencedTables } from "../fence/unfenced.ts";
import { checkHomeRecord } from "../references/home.ts";
import { isTravelling, labelOf } from "../tables/classes.ts";
import { findFilled } from "../tables/expressions.ts";
import { shardedRoots } from "../tables/sharding.ts";
import { planAdoption } from "./adopt.ts";
import { checkDefinitions } from "./check.ts";
import { compareClasses, type NodeTables, readNodeTables, unguarded, withKeyspace } from "./node-tables.ts";

export async function planRegistration(
  requested: RowsKeyspace,
  request: RegistrationRequest,
): Promise<Adoption> {
  const { name, layout, routing } = requested;
  const all = await readNodeTables(request.nodes, requested);
  const holders = all.filter(({ sharding, member }) => sharding.schemas.length > 0 && !member?.firstMove);
  const found = request.nodesAreListed || holders.length === 0 ? all : holders;
  const recorded = found.find(({ member }) => member)?.member?.keyspace;
  const homeName = layout.home ?? recorded?.layout.home ?? found[0]?.node.name;
  const keyspace = {
    name,
    routing,
    ...(recorded?.generation && { generation: recorded.generation }),
    layout: { ...layout, home: homeName, keyTypes: found[0]?.sharding.keyTypes },
  };
  const nodes = withKeyspace(found, keyspace);
  const home = nodes.find(({ node }) => node.name === homeName) ?? (nodes[0] as NodeTables);
  refuse([
    ...(home.node.name === homeName ? [] : [invalidHome(String(homeName))]),
    ...nodes.flatMap((each) => checkRecord(each, keyspace)),
    ...(await checkDefinitions(nodes, home)),
  ]);
  refuse(validateLayout(keyspace.layout, routing));
  const placements = await placeShards(keyspace, nodes, request);
  const adoption = await planAdoption(nodes, home, placements, ({ sharding }) => sharding.tables);
  return { ...adoption, generation: keyspace.generation };
}

const invalidHome = (home: string): Finding =>
  finding("invalid-home", home, `The home, ${home}, is not among the nodes that hold the tables.`);

/** What a node has recorded of the keyspace decides where its rows are, and cannot be overruled. */
function checkRecord(
  { node, member, ownership }: NodeTables,
  { name, routing, generation, layout }: RowsKeyspace,
): Finding[] {
  const mismatch = (how: string): Finding[] => [
    finding(
      "layout-mismatch",
      node.name,
      `Node ${node.name} already knows keyspace ${name} ${how}.`,
      "Register the keyspace as it was before.",
    ),
  ];
  if (!member)
    return ownership.some((row) => row.keyspace === name) ? mismatch("with the schemas layout") : [];
  const known = member.keyspace;
  if (!isDeepStrictEqual(known.routing, routing) || known.generation !== generation) {
    return mismatch(
      `with ${shardCount(known.routing)} shards by ${describeRouting(known.routing)}, generation ${known.generation ?? 1}`,
    );
  }
  if (member.firstMove)
    return mismatch(`from move ${member.firstMove}, which has not finished making its tables`);
  return known.layout.home === layout.home ? [] : mismatch(`with its home on ${known.layout.home}`);
}

export async function planChange(
  published: RowsKeyspace,
  wanted: RowsLayout,
  fleet: Fleet,
): Promise<Adoption> {
  const { name, layout, routing } = published;
  if (wanted.home && wanted.home !== layout.home) {
    const message = `The home of ${name} is ${layout.home}, and a new layout cannot change that`;
    throw new ReshardError(
      "layout-fixed",
      message,
      'Leave "home" out. To change it, run `reshard keyspace home`.',
    );
  }
  // Moves first: one that ends between the two reads has put its shards in the map by then.
  const moves = await fleet.moves.unfinished(name);
  const { shards } = await fleet.keyspaces.map(name);
  const needed = new Set([
    layout.home,
    ...shards.map(({ node }) => node),
    ...moves.flatMap(({ from, to }) => [from, to]),
  ]);
  const all = await readNodeTables(
    await fleet.nodes.addresses(),
    { ...published, layout: wanted },
    { published, needed },
  );
  // The target of an unfinished first move gets its tables and fence from that move.
  const members = all.filter(({ member }) => member && !member.firstMove);
  const isHome = ({ node }: NodeTables) => node.name === layout.home;
  const changed = { ...wanted, home: layout.home, keyTypes: members.find(isHome)?.sharding.keyTypes };
  const nodes = withKeyspace(members, { name, routing, layout: changed });
  const home = nodes.find(isHome);
  if (!home)
    throw new ReshardError("ownership-mismatch", `Node ${layout.home} has no record of keyspace ${name}`);

  refuse([
    ...checkHomeRecord(published, home.node.name, home.member),
    ...(await checkDefinitions(nodes, home)),
    ...validateLayout(changed, routing),
    ...checkDropped(home),
    ...(moves[0] ? checkSteady(home, moves[0].id) : []),
  ]);
  const adoption = await planAdoption(nodes, home, shards, unguarded);
  // That has read the new tables, but not the new partitions of old ones.
  for (const { node, sharding } of nodes)
    refuse(await atLength(node, (client) => checkUnfencedTables(client, node.name, sharding)));
  return adoption;
}

/** Refuses a layout that leaves out a whole schema of fenced tables, as no record would then lead to their triggers. */
function checkDropped({ sharding, before }: NodeTables): Finding[] {
  return (before?.tables ?? [])
    .filter((table) => isTravelling(table) && !sharding.schemas.includes(table.schema))
    .map((table) =>
      finding(
        "unclassified-table",
        labelOf(table),
        `Table ${labelOf(table)} is in the keyspace, and not in the new layout.`,
      ),
    );
}

/** An unfinished move has planned with the classes and schemas as they were, and its cleanup would go by the new. */
function checkSteady(home: NodeTables, move: string): Finding[] {
  const newcomers = home.sharding.tables.filter(({ schema }) => !home.before?.schemas.includes(schema));
  return [...compareClasses(home).changed, ...newcomers].map((table) =>
    finding(
      "keyspace-in-use",
      labelOf(table),
      `${labelOf(table)} cannot change its class, or bring a new schema, while move ${move} is unfinished.`,
    ),
  );
}

type Placements = ShardMap["shards"];

/** Where each shard is: as the nodes have recorded, else as the request says, else in turn if there are no rows. */
async function placeShards(
  { name, routing }: RowsKeyspace,
  found: NodeTables[],
  { placement, preferredNodes }: RegistrationRequest,
): Promise<Placements> {
  const nodes = found.map(({ node }) => node.name);
  if (found.some(({ member }) => member)) return placeByRecords(name, found);
  if (typeof placement === "object") return placeAsGiven(placement, nodes, shardCount(routing));
  const filledOn = ({ node, sharding }: NodeTables) =>
    onNode(node, (client) => findFilled(client, shardedRoots(sharding)));
  if (!placement && found.length > 1 && (await Promise.all(found.map(filledOn))).some(Boolean)) {
    refuse([
      finding(
        "placement-needed",
        name,
        `The tables are on ${nodes.join(", ")} and hold rows, so reshard must be told which node has which shard.`,
      ),
    ]);
  }
  return Array.from({ length: shardCount(routing) }, (_, id) => {
    const preferred = preferredNodes(id, nodes);
    return { id, node: preferred[id % preferred.length] as string, epoch: 1 };
  });
}

function placeAsGiven(placement: Record<string, number[]>, nodes: string[], count: number): Placements {
  const findings: Finding[] = [];
  const find = (object: string, fault: string) =>
    findings.push(
      finding(
        "invalid-placement",
        object,
        `In the placement, ${object} ${fault}.`,
        `Place each of the shards 0 to ${count - 1} on exactly one of ${nodes.join(", ")}.`,
      ),
    );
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
      findings.push(
        finding(
          "ambiguous-owner",
          `shard ${id}`,
          `Nodes ${first?.node} and ${rival.node} both own shard ${id} at epoch ${rival.epoch}.`,
          'Leave the node that is a copy out of "nodes".',
        ),
      );
    } else if (latest?.epoch === 1 && unreached.includes(latest.owner))
      placements.push({ id, node: latest.owner, epoch: 1 });
    else findings.push(ownerMissing(`shard ${id}`, `shard ${id}`, latest));
  }
  refuse(findings);
  return placements.sort((a, b) => a.id - b.id);
}

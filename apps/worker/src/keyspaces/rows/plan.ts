import { isDeepStrictEqual } from "node:util";
import type { KeyspaceRequest } from "@reshard/contract";
import type { RowsKeyspace } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import {
  describeRouting,
  type Finding,
  type RowsLayout,
  refuse,
  shardCount,
  validateLayout,
} from "@reshard/shardmap";
import type { Adoption } from "../adoption.ts";
import type { Eligible } from "../regions.ts";
import { planAdoption } from "./adopt.ts";
import { checkDefinitions } from "./check.ts";
import { placeRows } from "./place.ts";
import { type Site, settled, surveySite } from "./site.ts";

export async function planRows(
  request: KeyspaceRequest,
  layout: RowsLayout,
  nodes: NodeAddress[],
  eligible: Eligible,
): Promise<Adoption> {
  const { name, routing } = request;
  const surveyed = await Promise.all(nodes.map((node) => surveySite(node, { name, layout, routing })));
  const holders = surveyed.filter(({ sharding, member }) => sharding.schemas.length > 0 && !member?.founder);
  const found = request.nodes || holders.length === 0 ? surveyed : holders;

  const recorded = found.find(({ member }) => member)?.member?.keyspace;
  const homeName = layout.home ?? recorded?.layout.home ?? found[0]?.node.name;
  const keyspace = {
    name,
    routing,
    ...(recorded?.generation && { generation: recorded.generation }),
    layout: { ...layout, home: homeName, keyTypes: found[0]?.sharding.keyTypes },
  };
  const sites = found.map((site) => settled(site, keyspace));
  const home = sites.find(({ node }) => node.name === homeName);
  refuse([
    ...(home ? [] : [homeless(String(homeName))]),
    ...sites.flatMap((site) => checkRecord(site, keyspace)),
    ...(await checkDefinitions(sites, home ?? (sites[0] as Site))),
  ]);
  refuse(validateLayout(keyspace.layout, routing));
  const placements = await placeRows(request, sites, eligible);
  const adoption = await planAdoption(sites, home as Site, placements, ({ sharding }) => sharding.tables);
  return { ...adoption, generation: keyspace.generation };
}

const homeless = (home: string): Finding => ({
  code: "invalid-home",
  object: home,
  message: `The home, ${home}, is not among the nodes that hold the tables.`,
  hint: 'Choose one of "nodes" as "home".',
});

/** What a node has recorded of the keyspace decides where its rows are, and cannot be overruled. */
function checkRecord(
  { node, member, ownership }: Site,
  { name, routing, generation, layout }: RowsKeyspace,
): Finding[] {
  const mismatch = (how: string): Finding[] => [
    {
      code: "layout-mismatch",
      object: node.name,
      message: `Node ${node.name} already knows keyspace ${name} ${how}.`,
      hint: "Register the keyspace as it was before.",
    },
  ];
  if (!member)
    return ownership.some((row) => row.keyspace === name) ? mismatch("with the schemas layout") : [];
  const known = member.keyspace;
  if (!isDeepStrictEqual(known.routing, routing) || known.generation !== generation) {
    return mismatch(
      `with ${shardCount(known.routing)} shards by ${describeRouting(known.routing)}, generation ${known.generation ?? 1}`,
    );
  }
  if (member.founder)
    return mismatch(`from move ${member.founder}, which has not finished making its tables`);
  return known.layout.home === layout.home ? [] : mismatch(`with its home on ${known.layout.home}`);
}

import {
  checkFitness,
  checkSameTables,
  checkSharding,
  describeLooseUnique,
  findLooseUniques,
} from "@reshard/layouts";
import { onNode } from "@reshard/node";
import { readOutline } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { schemaTaken, sharedTables } from "../place.ts";
import type { Site } from "./site.ts";

/** What keeps the layout from working on the nodes, whatever rows they hold. Each is compared with the home. */
export async function checkDefinitions(sites: Site[], home: Site): Promise<Finding[]> {
  const outlined = async ({ node, sharding }: Site) => ({
    name: node.name,
    sharding,
    outline: await onNode(node, (client) => readOutline(client, home.sharding.schemas, "original")),
  });
  const model = await outlined(home);
  const findings: Finding[] = [];
  for (const site of sites) {
    const { node, sharding } = site;
    const unfit = [
      ...sharding.absent.map((name) => unknownTable(name, node.name)),
      ...checkSharding(sharding),
    ];
    findings.push(
      ...unfit,
      ...checkNeighbours(site),
      ...(await onNode(node, (client) => checkFitness(client, node.name, sharding))),
    );
    const comparable =
      site !== home &&
      unfit.length === 0 &&
      home.sharding.findings.length + home.sharding.absent.length === 0;
    if (comparable) findings.push(...checkSameTables(model, await outlined(site)));
  }
  // A fault in the layout itself is found on every node.
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

const unknownTable = (name: string, node: string): Finding => ({
  code: "unknown-table",
  object: name,
  message: `Node ${node} has no table ${name}.`,
  hint: 'Write each name as schema.table, and list in "nodes" only those that hold the tables now.',
});

/** The layout's schemas that belong to other keyspaces. */
export function checkNeighbours({
  node,
  sharding: { keyspace, schemas },
  ownership,
  memberships,
}: Site): Finding[] {
  return [
    ...sharedTables(keyspace.name, schemas, { node: node.name, memberships }),
    ...ownership.flatMap(({ schema, keyspace: other }) =>
      schema !== null && schemas.includes(schema) ? schemaTaken(schema, node.name, other) : [],
    ),
  ];
}

export async function findWarnings({ node, sharding }: Site): Promise<Finding[]> {
  const uniques = await onNode(node, (client) => findLooseUniques(client, sharding));
  return uniques.filter((unique) => !unique.generated).map(describeLooseUnique);
}

import type { Placement } from "@reshard/control";
import {
  type ClassedTable,
  findMisplacedRows,
  holdsRows,
  isRoot,
  isSharded,
  labelOf,
  sumRows,
  withRule,
} from "@reshard/layouts";
import { atLength, type Client, onNode, readCopiedShards, readOwnership } from "@reshard/node";
import type { Finding } from "@reshard/shardmap";
import { type Site, unguarded } from "./site.ts";

export function holdsShardedRows({ node, sharding }: Site): Promise<boolean> {
  return onNode(node, async (client) => {
    for (const table of sharding.tables.filter(isRoot).filter(isSharded)) {
      if (await holdsRows(client, table)) return true;
    }
    return false;
  });
}

/** Whether each node holds only rows that it should. `suspects` gives the sharded tables to read. */
export async function checkRows(
  sites: Site[],
  home: Site,
  placements: Placement[],
  suspects: (site: Site) => ClassedTable[],
): Promise<Finding[]> {
  const results = sites.map(async (site) => [
    ...(await checkPlacement(site, placements, suspects(site).filter(isRoot).filter(isSharded))),
    ...(site === home ? [] : await checkReferences(site, home)),
  ]);
  return (await Promise.all(results)).flat();
}

function checkPlacement(site: Site, placements: Placement[], tables: ClassedTable[]): Promise<Finding[]> {
  const { node, sharding } = site;
  const { name, routing } = sharding.keyspace;
  const scan = async (client: Client) => {
    // A node is ahead of the map between a commit point and its publication.
    const owned = (await readOwnership(client)).filter((row) => row.keyspace === name && row.owned);
    const allowed = new Set([...owned.map(({ shard }) => shard), ...(await readCopiedShards(client, name))]);
    const foreign = placements.flatMap((shard) =>
      shard.node === node.name || allowed.has(shard.id) ? [] : shard.id,
    );
    // In SQL, a key that has no shard gets the number after the last.
    if (routing.kind === "geo" || routing.kind === "directory") foreign.push(placements.length);
    const findings: Finding[] = [];
    for (const table of foreign.length > 0 ? tables : []) {
      findings.push(...(await findMisplacedRows(client, node.name, sharding.keyspace, table, foreign)));
    }
    return findings;
  };
  return atLength(node, (client) => withRule(client, sharding.keyspace, () => scan(client)));
}

async function checkReferences(site: Site, home: Site): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const table of unguarded(site).filter(isRoot)) {
    // One that is fenced as a reference table already may only be lagging.
    if (table.class.kind !== "reference" || table.ownTriggers.reshard_reference) continue;
    const sumOn = ({ node }: Site) => atLength(node, (client) => sumRows(client, table));
    const sum = await sumOn(site);
    if (sum === null || sum === (await sumOn(home))) continue;
    findings.push({
      code: "reference-differs",
      object: labelOf(table),
      message: `Reference table ${labelOf(table)} has other rows on node ${site.node.name} than on its home, ${home.node.name}.`,
      hint: `reshard overwrites nothing. Make the rows equal, or empty the table on ${site.node.name}.`,
    });
  }
  return findings;
}

import { onNode, readOwnership } from "@reshard/node";
import { findSchemas, type Migration, type NodeAddress, readRecords } from "@reshard/postgres";
import { type Finding, refuse, type SchemasLayout, schemaOf } from "@reshard/shardmap";
import { schemaPlace } from "../schema-place.ts";
import { isOfFiles, type Lot, occupied } from "./lot.ts";

/** A lot for each shard's schema. Refuses if any node has something else under one of their names. */
export async function schemaLots(
  keyspace: string,
  layout: SchemasLayout,
  owners: string[],
  nodes: NodeAddress[],
  tried: Migration[],
): Promise<Lot[]> {
  const ownerOf = new Map(owners.map((owner, shard) => [schemaOf(layout, shard), owner]));
  const names = [...ownerOf.keys()];
  const findings: Finding[] = [];
  const surveys = nodes.map((node) =>
    onNode(node, async (client) => {
      const records = await readRecords(client, names);
      const taken = new Set(
        (await readOwnership(client)).flatMap((row) => (row.keyspace === keyspace ? [] : row.schema)),
      );
      for (const { name, holdsObjects } of await findSchemas(client, names)) {
        const begun = ownerOf.get(name) === node.name && isOfFiles(records.get(name), tried);
        if (taken.has(name) || (holdsObjects && !begun)) findings.push(occupied(name, node.name));
      }
      return names
        .filter((name) => ownerOf.get(name) === node.name)
        .map((name) => ({
          ...schemaPlace(keyspace, { name, node, shard: null }),
          record: records.get(name) ?? [],
        }));
    }),
  );
  const lots = (await Promise.all(surveys)).flat();
  refuse(findings);
  return lots;
}

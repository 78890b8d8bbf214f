import type { Control } from "@reshard/control";
import { adoptShards, onNode, recordShardCount, schemaShards } from "@reshard/node";
import { refuse, type ShardMap, schemaOf } from "@reshard/shardmap";
import { sharedTables } from "../place.ts";
import { survey } from "../schemas.ts";

/** Adopts the schema of the shard that `next` adds, if it adds one, or makes it empty. */
export async function growSchemas(control: Control, map: ShardMap, next: ShardMap): Promise<void> {
  const { keyspace, layout } = next;
  const added = next.shards[map.shards.length];
  if (!added || layout.kind !== "schemas") return;
  const target = await control.nodeAddress(added.node);
  const name = schemaOf(layout, added.id);
  const nodes = await control.nodes.addresses();
  const surveys = await Promise.all(nodes.map((node) => survey(node, [name])));
  const holders = surveys.filter(({ schemas }) => schemas.some((schema) => schema.holdsObjects));
  const elsewhere = holders.some(({ node }) => node === target.name) ? [] : holders;
  refuse([
    ...surveys.flatMap((found) => (found.node === target.name ? sharedTables(keyspace, [name], found) : [])),
    ...elsewhere.map(({ node }) => ({
      code: "ambiguous-schema",
      object: name,
      message: `Schema ${name} holds objects on node ${node}, and none on ${target.name}`,
      hint: `Add the shard on ${node}, and move it.`,
    })),
  ]);
  // A try that died before its map was published has left its row behind.
  const leftBehind = surveys.filter(({ ownership }) =>
    ownership.some((row) => row.keyspace === keyspace && row.shard >= added.id),
  );
  for (const { node } of leftBehind) {
    await onNode(await control.nodeAddress(node), (client) =>
      client.query("delete from reshard.ownership where keyspace = $1 and shard >= $2", [keyspace, added.id]),
    );
  }
  await onNode(target, (client) => adoptShards(client, keyspace, target.name, schemaShards(layout, [added])));
  // A router with an older map reads only the schemas that it knows, so their nodes must tell it.
  const members = surveys.filter(({ ownership }) => ownership.some((row) => row.keyspace === keyspace));
  for (const node of new Set([target.name, ...members.map(({ node }) => node)]))
    await onNode(await control.nodeAddress(node), (client) =>
      recordShardCount(client, keyspace, next.shards.length),
    );
}

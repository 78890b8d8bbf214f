import type { Control, Keyspace } from "@reshard/control";
import { adoptShards, findSchemas, forgetKeyspace, type NodeAddress, readOwnership } from "@reshard/postgres";
import { ReshardError, refuse, schemaOf, validateLayout } from "@reshard/shardmap";
import { onNode } from "../on-node.ts";
import { placeShards, type Survey } from "./place.ts";
import type { KeyspaceRequest } from "./routes.ts";

export async function register(
  control: Control,
  { nodes: wanted, ...keyspace }: KeyspaceRequest,
): Promise<Keyspace> {
  const { name, layout, routing } = keyspace;
  refuse(validateLayout(layout, routing));
  if ((await control.keyspaces.list()).some((other) => other.name === name)) {
    throw new ReshardError(
      "keyspace-exists",
      `There is already a keyspace named ${name}`,
      "Choose another name.",
    );
  }
  const nodes = await (wanted
    ? Promise.all(wanted.map((node) => control.nodeAddress(node)))
    : control.nodes.addresses());
  if (nodes.length === 0)
    throw new ReshardError(
      "no-nodes",
      "No node is registered",
      "Add the nodes first, with `reshard node add`.",
    );

  const names = Array.from({ length: routing.shards }, (_, shard) => schemaOf(layout, shard));
  const surveys = await Promise.all(nodes.map((node) => survey(node, names)));
  const placements = placeShards(name, names, surveys);

  const known = surveys.some(({ ownership }) => ownership.some((row) => row.keyspace === name));
  const adopted: NodeAddress[] = [];
  try {
    for (const node of nodes) {
      const shards = placements
        .filter((shard) => shard.node === node.name)
        .map(({ id, epoch }) => ({ id, epoch, schema: schemaOf(layout, id) }));
      if (shards.length === 0) continue;
      await onNode(node, (client) => adoptShards(client, name, node.name, shards));
      adopted.push(node);
    }
  } catch (error) {
    if (!known)
      await Promise.allSettled(adopted.map((node) => onNode(node, (client) => forgetKeyspace(client, name))));
    throw error;
  }
  return control.keyspaces.create(keyspace, placements);
}

function survey(node: NodeAddress, names: string[]): Promise<Survey> {
  return onNode(node, async (client) => ({
    node: node.name,
    schemas: await findSchemas(client, names),
    ownership: await readOwnership(client),
  }));
}

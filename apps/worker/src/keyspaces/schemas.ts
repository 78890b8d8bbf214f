import type { KeyspaceRequest } from "@reshard/contract";
import type { Placement } from "@reshard/control";
import { forgetKeyspace } from "@reshard/layouts";
import { adoptShards, onNode, readMemberships, readOwnership, schemaShards } from "@reshard/node";
import { findSchemas, type NodeAddress } from "@reshard/postgres";
import { refuse, type SchemasLayout, schemaOf, shardCount, validateLayout } from "@reshard/shardmap";
import type { Adoption } from "./adoption.ts";
import { placeShards, type Survey } from "./place.ts";
import type { Eligible } from "./regions.ts";

export async function planSchemas(
  { name, routing }: KeyspaceRequest,
  layout: SchemasLayout,
  nodes: NodeAddress[],
  eligible: Eligible,
): Promise<Adoption> {
  refuse(validateLayout(layout, routing));
  const names = Array.from({ length: shardCount(routing) }, (_, shard) => schemaOf(layout, shard));
  const surveys = await Promise.all(nodes.map((node) => survey(node, names)));
  const placements = placeShards(name, names, surveys, eligible);
  const known = surveys.some(({ ownership }) => ownership.some((row) => row.keyspace === name));

  async function carryOut() {
    const adopted: NodeAddress[] = [];
    try {
      for (const node of nodes) {
        const own: Placement[] = placements.filter((shard) => shard.node === node.name);
        if (own.length === 0) continue;
        await onNode(node, (client) => adoptShards(client, name, node.name, schemaShards(layout, own)));
        adopted.push(node);
      }
    } catch (error) {
      if (!known)
        await Promise.allSettled(
          adopted.map((node) => onNode(node, (client) => forgetKeyspace(client, name))),
        );
      throw error;
    }
  }
  return { layout, placements, blocks: [], warnings: [], carryOut };
}

export function survey(node: NodeAddress, names: string[]): Promise<Survey> {
  return onNode(node, async (client) => ({
    node: node.name,
    schemas: await findSchemas(client, names),
    ownership: await readOwnership(client),
    memberships: await readMemberships(client),
  }));
}

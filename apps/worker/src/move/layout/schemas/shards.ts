import { type SchemaShard, schemaShards } from "@reshard/node";
import { readTables, type Table } from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";

/** The move's shards with their schemas' own names. */
export function shardsOf({ keyspace, move }: Attempt): SchemaShard[] {
  return keyspace.layout.kind === "schemas" ? schemaShards(keyspace.layout, move.shards) : [];
}

export function schemasOf(attempt: Attempt): string[] {
  return shardsOf(attempt).map((shard) => shard.schema);
}

export function readShardTables(attempt: Attempt, node: NodeLink, publication = ""): Promise<Table[]> {
  return node.use((client) =>
    readTables(client, schemasOf(attempt), { publication, fence: attempt.names.fence }),
  );
}

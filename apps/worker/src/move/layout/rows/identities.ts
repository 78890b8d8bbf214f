import { findWidened } from "@reshard/node";
import { ident, literal, needsFullIdentity, type Table, tableKey } from "@reshard/postgres";
import { changeTables, type NodeLink } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";

/**
 * For the transaction that publishes a table. Several moves may publish it, so whether it needs
 * REPLICA IDENTITY FULL is decided under the lock, and the last of them to end restores it.
 */
export function widenIdentitySql(table: Table): string {
  if (!table.leaf || table.keyIsIdentity) return "";
  return `select reshard.widen_identity(${literal(ident(table.schema, table.name))});`;
}

export async function restoreIdentities(_attempt: Attempt, node: NodeLink): Promise<void> {
  const widened = await node.use(findWidened);
  for (const { oid, name } of widened) {
    await changeTables(
      node,
      `restore the replica identity of ${name}`,
      [oid],
      `select reshard.restore_identity(${oid})`,
    );
  }
  await node.change(
    "delete from reshard.identities where to_regclass(format('%I.%I', schema_name, table_name)) is null",
  );
}

/** By table key, the statements that record on another node what its tables' identities were before the move. */
export async function readIdentities(node: NodeLink): Promise<Map<string, string>> {
  const found = await node.rows<{ schema: string; name: string; earlier: string }>(
    "select schema_name as schema, table_name as name, earlier from reshard.identities",
  );
  return new Map(
    found.map((row) => [
      tableKey(row),
      `insert into reshard.identities values (${[row.schema, row.name, row.earlier].map(literal)}) on conflict do nothing;`,
    ]),
  );
}

export function isPublished(table: Table): boolean {
  return table.published === table.leaf && !needsFullIdentity(table);
}

import { dropPublication, dropSlot } from "@reshard/node";
import { ident, literal, needsFullIdentity, type Table } from "@reshard/postgres";
import type { Attempt } from "../runtime/attempt.ts";
import { changeTables } from "../runtime/locks.ts";
import type { NodeLink } from "../runtime/node-link.ts";

const TABLES_PER_TRANSACTION = 100;

/** Makes the publication hold exactly the leaf tables. Each must have a replica identity, or get it from `alongside`. */
export async function publish(
  attempt: Attempt,
  node: NodeLink,
  name: string,
  tables: Table[],
  alongside: (table: Table) => string = () => "",
): Promise<void> {
  const leaves = tables.filter((table) => table.leaf);
  const [found] = await node.rows<{
    present: boolean;
    version: number;
    strays: { oid: string; name: string }[];
  }>(
    `select p.oid is not null as present, current_setting('server_version_num')::integer / 10000 as version,
            array(select json_build_object('oid', prrelid, 'name', prrelid::regclass) from pg_publication_rel
                  where prpubid = p.oid and prrelid <> all($2::oid[])) as strays
     from (select) one left join pg_publication p on pubname = $1`,
    [name, leaves.map((table) => table.oid)],
  );
  if (!found?.present) {
    // From 18 on, a table whose identity covers an unpublished generated column refuses updates.
    const generated = found && found.version >= 18 ? "with (publish_generated_columns = stored)" : "";
    await node.change(`create publication ${ident(name)} ${generated}`);
  }
  const alter = (action: string, some: { oid: number; name: string; also?: string }[]) =>
    changeTables(
      attempt,
      node,
      "publish the tables",
      some.map((table) => table.oid),
      `alter publication ${ident(name)} ${action} table ${some.map((table) => `only ${table.name}`)};
       ${some.map((table) => table.also ?? "").join("")}`,
    );
  for (const stray of found?.strays ?? [])
    await alter("drop", [{ oid: Number(stray.oid), name: stray.name }]);
  const missing = leaves
    .filter((t) => !t.published)
    .map((t) => ({ oid: t.oid, name: ident(t.schema, t.name), also: alongside(t) }));
  // DDL may have taken the identity of a table that is published already.
  for (const table of leaves.filter((t) => t.published && needsFullIdentity(t) && alongside(t))) {
    await changeTables(attempt, node, "publish the tables", [table.oid], alongside(table));
  }
  // A new identity locks out the table's readers, so no other table's lock may be waited for meanwhile.
  for (const table of missing.filter(({ also }) => also)) await alter("add", [table]);
  const plain = missing.filter(({ also }) => !also);
  while (plain.length > 0) await alter("add", plain.splice(0, TABLES_PER_TRANSACTION));
}

/**
 * Makes the slot anew. This cannot share a transaction with the attempt check, but it shares the
 * session, which a later attempt ends.
 */
export function createSlot(node: NodeLink, name: string): Promise<void> {
  return node.use(async (client) => {
    await dropSlot(client, name, node.guard);
    await client.query(`select pg_create_logical_replication_slot(${literal(name)}, 'pgoutput')`);
  });
}

export async function withdraw(node: NodeLink, name: string): Promise<void> {
  await node.use((client) => dropSlot(client, name, node.guard));
  await node.use((client) => dropPublication(client, name, node.guard));
}

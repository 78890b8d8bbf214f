import { dropPublication, dropSlot } from "@reshard/node";
import { ident, needsFullIdentity, type Table } from "@reshard/postgres";
import { changeTables } from "../link/locks.ts";
import type { NodeLink } from "../link/node-link.ts";

const TABLES_PER_TRANSACTION = 100;

/** Makes the publication hold exactly the leaf tables. Each must have a replica identity, or get it from `alongside`. */
export async function publish(
  node: NodeLink,
  name: string,
  tables: Table[],
  alongside: (table: Table) => string = () => "",
): Promise<void> {
  const leaves = tables.filter((table) => table.leaf);
  const [found] = await node.rows<{
    present: boolean;
    version: number;
    unwanted: { oid: string; name: string }[];
  }>(
    `select p.oid is not null as present, current_setting('server_version_num')::integer / 10000 as version,
            array(select json_build_object('oid', prrelid, 'name', prrelid::regclass) from pg_publication_rel
                  where prpubid = p.oid and prrelid <> all($2::oid[])) as unwanted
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
      node,
      "publish the tables",
      some.map((table) => table.oid),
      `alter publication ${ident(name)} ${action} table ${some.map((table) => `only ${table.name}`)};
       ${some.map((table) => table.also ?? "").join("")}`,
    );
  for (const table of found?.unwanted ?? [])
    await alter("drop", [{ oid: Number(table.oid), name: table.name }]);
  const missing = leaves
    .filter((t) => !t.published)
    .map((t) => ({ oid: t.oid, name: ident(t.schema, t.name), also: alongside(t) }));
  // DDL may have taken the identity of a table that is published already.
  for (const table of leaves.filter((t) => t.published && needsFullIdentity(t) && alongside(t))) {
    await changeTables(node, "publish the tables", [table.oid], alongside(table));
  }
  // A new identity locks out the table's readers, so no other table's lock may be waited for meanwhile.
  for (const table of missing.filter(({ also }) => also)) await alter("add", [table]);
  const plain = missing.filter(({ also }) => !also);
  while (plain.length > 0) await alter("add", plain.splice(0, TABLES_PER_TRANSACTION));
}

/** Drops the slot and the publication of this name. */
export async function withdraw(node: NodeLink, name: string): Promise<void> {
  await node.use((client) => dropSlot(client, name, node.guard));
  await node.use((client) => dropPublication(client, name, node.guard));
}

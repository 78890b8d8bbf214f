import type { RowsKeyspace } from "@reshard/node";
import { ident, literal } from "@reshard/postgres";
import { OWNS_POLICY } from "../../keyspace-records.ts";
import type { ClassedTable } from "../tables/classes.ts";
import { shardOfRow } from "./triggers.ts";

/**
 * Present only where reshard turned row-level security on, which on its own would hide every row. It admits
 * all rows until the application adds a permissive policy, which it would otherwise make void.
 */
const ALL_POLICY = "reshard_all";

const attempt = (body: string) => `do ${literal(`begin ${body} end`)};`;
const policiesOf = (name: string) => `select from pg_policy where polrelid = ${literal(name)}::regclass`;

/** `root` is the top of the table's partition tree. A query may name either, and gets only that one's policies. */
export function addPolicySql(keyspace: RowsKeyspace, table: ClassedTable, root: ClassedTable): string {
  const name = ident(table.schema, table.name);
  const owned = `reshard.owns_shard(${literal(keyspace.name)}, ${shardOfRow(keyspace, root, (column) => ident(column))})`;
  const admitsAll = `reshard.admits_all(${literal(name)}::regclass)`;
  return attempt(`
    if not (select relrowsecurity from pg_class where oid = ${literal(name)}::regclass) then
      alter table only ${name} enable row level security, force row level security;
      create policy ${ALL_POLICY} on ${name} using (${admitsAll});
    elsif exists (${policiesOf(name)} and polname = '${ALL_POLICY}') then
      alter policy ${ALL_POLICY} on ${name} using (${admitsAll});
    end if;
    drop policy if exists ${OWNS_POLICY} on ${name};
    create policy ${OWNS_POLICY} on ${name} as restrictive using (${owned} or ${missing(keyspace, root)}) with check (true);`);
}

/** A row whose parent is not there yet is the writer's own, and must be visible to its RETURNING. */
function missing(keyspace: RowsKeyspace, root: ClassedTable): string {
  return root.class.kind === "via"
    ? `${shardOfRow(keyspace, root, (column) => ident(column))} is null`
    : "false";
}

/**
 * Row-level security stays on, and forced, for policies that the application has made since, as its own ENABLE and
 * FORCE left no trace. Restrictive ones alone would hide every row, so they keep the one that admits all.
 */
export function removePolicySql(name: string): string {
  const policies = policiesOf(name);
  return attempt(`
    drop policy if exists ${OWNS_POLICY} on ${name};
    if not exists (${policies} and polname = '${ALL_POLICY}') then return; end if;
    if not exists (${policies} and polname <> '${ALL_POLICY}') then
      alter table only ${name} no force row level security, disable row level security;
    elsif not exists (${policies} and polname <> '${ALL_POLICY}' and polpermissive) then
      alter policy ${ALL_POLICY} on ${name} using (true);
      return;
    end if;
    drop policy ${ALL_POLICY} on ${name};`);
}

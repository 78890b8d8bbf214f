import {
  ident,
  NAMESPACES,
  OWN_RELATIONS,
  type Queryable,
  rows,
  type SchemaAccess,
  type Table,
} from "@reshard/postgres";
import { type ErrorCode, type Finding, finding } from "@reshard/shardmap";

/** The role must be able to alter everything in the schemas, or `only` some tables, and to see and write every row. */
export async function checkPrivileges(
  client: Queryable,
  node: string,
  schemas: string[],
  only?: Pick<Table, "oid">[],
): Promise<Finding[]> {
  const found = await rows<{ object: string; fault: "owner" | "rows" | "policy"; owner: string }>(
    client,
    `select object, fault, pg_get_userbyid(owner) as owner from (
       select 'schema ' || quote_ident(nspname), nspowner, case when not pg_has_role(nspowner, 'usage') then 'owner' end
       from pg_namespace where oid = any(${NAMESPACES}) and $2::oid[] is null
       union all
       select pg_describe_object('pg_class'::regclass, oid, 0), relowner,
              case when not pg_has_role(relowner, 'usage') then 'owner'
                   when relkind <> 'r' then null
                   when row_security_active(oid) then 'policy'
                   when not (select bool_and(has_table_privilege(oid, p))
                             from unnest('{select,insert,update,delete,trigger}'::text[]) p) then 'rows' end
       from (${OWN_RELATIONS}) c where $2::oid[] is null or oid = any($2)
     ) o (object, owner, fault) where fault is not null`,
    [schemas, only?.map((table) => table.oid)],
  );
  return found.map(({ object, fault, owner }) => {
    const [code, problem, hint] = {
      owner: [
        "missing-privilege",
        `is not a member of ${ident(owner)}, which owns`,
        `GRANT ${ident(owner)} to it.`,
      ],
      rows: [
        "missing-privilege",
        "may not read, write and add a trigger to",
        "GRANT ALL on the table to it.",
      ],
      policy: ["row-security", "is subject to row-level security on", "Give it BYPASSRLS on both nodes."],
    }[fault] as [ErrorCode, string, string];
    return { code, object, message: `The role on node ${node} ${problem} ${object}.`, hint };
  });
}

export async function checkOwners(
  client: Queryable,
  node: string,
  owned: (Table | SchemaAccess)[],
): Promise<Finding[]> {
  const missing = await rows<{ name: string }>(
    client,
    "select name from unnest($1::text[]) name where not exists (select from pg_roles where rolname = name)",
    [[...new Set(owned.map((object) => object.owner))]],
  );
  return missing.map(({ name }) =>
    finding(
      "missing-role",
      name,
      `Role ${ident(name)} owns a part of the shard and does not exist on node ${node}.`,
    ),
  );
}

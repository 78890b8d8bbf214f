import type { Extension, Table } from "@reshard/postgres";
import {
  IS_USER_SCHEMA,
  ident,
  MEMBERS,
  NAMESPACES,
  OWN_RELATIONS,
  one,
  type Queryable,
  RELATIONS,
  rows,
  TOMBSTONE_COMMENT,
} from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";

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
    }[fault] as [string, string, string];
    return { code, object, message: `The role on node ${node} ${problem} ${object}.`, hint };
  });
}

export async function checkLargeObjects(client: Queryable, tables: Table[]): Promise<Finding[]> {
  const suspects = tables.filter((table) => table.holdsOid);
  if (suspects.length === 0) return [];
  const { any } = await one<{ any: boolean }>(
    client,
    "select exists (select from pg_largeobject_metadata) as any",
  );
  return (any ? suspects : []).map((table) => ({
    code: "large-objects",
    object: ident(table.schema, table.name),
    message: `Table ${ident(table.schema, table.name)} has an oid column and the database has large objects, which PostgreSQL cannot stream.`,
    hint: 'Store them as bytea. If the column holds no large objects, acknowledge "large-objects".',
  }));
}

/** An extension leaves with its schema. Other schemas may call it by name, which leaves no trace in pg_depend. */
export async function checkHeldExtensions(
  client: Queryable,
  schemas: string[],
  extensions: Extension[],
): Promise<Finding[]> {
  if (!extensions.some((extension) => schemas.includes(extension.schema))) return [];
  const found = await rows<{ name: string; other: string | null; hasRows: boolean }>(
    client,
    `select extname as name, extconfig is not null as "hasRows",
            (select min(nspname::text) from pg_namespace n
             where nspname <> all($1) and ${IS_USER_SCHEMA}
               and obj_description(n.oid, 'pg_namespace') is distinct from $2
               and exists (select from pg_class where relnamespace = n.oid and relkind = 'r')) as other
     from pg_extension where oid in (select objid from (${MEMBERS}) m where classid = 'pg_extension'::regclass)`,
    [schemas, TOMBSTONE_COMMENT],
  );
  return found
    .filter(({ other, hasRows }) => other !== null || hasRows)
    .map(({ name, other }) => ({
      code: "extension-in-shard",
      object: name,
      message: `Extension ${ident(name)} lives in a moving schema, and ${other === null ? "keeps rows in tables of its own" : `schema ${ident(other)} may be using it`}.`,
      hint: "Put the extension in a schema of its own (ALTER EXTENSION … SET SCHEMA) that is on the application's search_path.",
    }));
}

/** A subscription's apply worker fires no statement triggers, so the fence could not stop its writes. */
export async function checkSubscriptions(client: Queryable, schemas: string[]): Promise<Finding[]> {
  const found = await rows<{ object: string }>(
    client,
    `select distinct srrelid::regclass::text as object from pg_subscription_rel join (${RELATIONS}) c on c.oid = srrelid`,
    [schemas],
  );
  return found.map(({ object }) => ({
    code: "subscribed-table",
    object,
    message: `A subscription writes to table ${object}, and would go on writing to the old copy.`,
    hint: "Take the table out of the subscription for the move, and subscribe again on the new owner.",
  }));
}

import { ident, literal, type Queryable, rows } from "../sql.ts";

export interface SchemaGrant {
  /** Null for PUBLIC. */
  grantee: string | null;
  privilege: "USAGE" | "CREATE";
  grantable: boolean;
}

/** A schema's owner, comment and grants. pg_dump is no help here: it assumes the defaults of `public`. */
export interface SchemaAccess {
  schema: string;
  owner: string;
  comment: string | null;
  grants: SchemaGrant[];
}

export function readAccess(client: Queryable, schemas: string[]): Promise<SchemaAccess[]> {
  return rows(
    client,
    `select nspname as schema, pg_get_userbyid(nspowner) as owner, obj_description(oid, 'pg_namespace') as comment,
            (select coalesce(json_agg(json_build_object(
                      'grantee', case when grantee <> 0 then pg_get_userbyid(grantee) end,
                      'privilege', privilege_type, 'grantable', is_grantable)), '[]')
             from aclexplode(coalesce(nspacl, acldefault('n', nspowner)))) as grants
     from pg_namespace where nspname = any($1::text[]) order by 1`,
    [schemas],
  );
}

function roleName(grantee: string | null): string {
  return grantee === null ? "public" : ident(grantee);
}

export function grantSql(schema: string, grants: SchemaGrant[]): string {
  return grants
    .map(({ grantee, privilege, grantable }) => {
      const what = privilege === "CREATE" ? "create" : "usage";
      return `grant ${what} on schema ${ident(schema)} to ${roleName(grantee)}${grantable ? " with grant option" : ""};`;
    })
    .join("");
}

export function revokeSql(schema: string, what: "create" | "all", grantees: (string | null)[]): string {
  if (grantees.length === 0) return "";
  return `revoke ${what} on schema ${ident(schema)} from ${[...new Set(grantees)].map(roleName).join(", ")} cascade;`;
}

/** The statements that give the schema described by `current` the owner, comment and grants of `wanted`. */
export function matchAccessSql(current: SchemaAccess, wanted: SchemaAccess): string {
  const { schema } = current;
  if (JSON.stringify(current) === JSON.stringify({ ...wanted, schema })) return "";
  return [
    `alter schema ${ident(schema)} owner to ${ident(wanted.owner)};`,
    `comment on schema ${ident(schema)} is ${wanted.comment === null ? "null" : literal(wanted.comment)};`,
    revokeSql(schema, "all", [wanted.owner, ...current.grants.map((grant) => grant.grantee)]),
    grantSql(schema, wanted.grants),
  ].join("");
}

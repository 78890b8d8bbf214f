import { ident, literal } from "../sql.ts";
import type { ArchiveEntry } from "./archive.ts";

const RELATION = /^((FOREIGN )?TABLE|(MATERIALIZED )?VIEW|SEQUENCE)$/;
const ROUTINE = /^(FUNCTION|PROCEDURE|AGGREGATE)$/;
const TYPE = /^(TYPE|DOMAIN)$/;
/** The last part of the quoted, qualified name in a DROP statement. */
const DROPPED_NAME = /^DROP \w+ "(?:[^"]|"")*"\."((?:[^"]|"")*)"/;

const GRANTEE = "case grantee when 0 then 'public' else grantee::regrole::text end";

/**
 * Follows an object's CREATE. pg_dump's grants assume that a new object has PostgreSQL's built-in privileges,
 * but ALTER DEFAULT PRIVILEGES on the target may have given it others.
 */
export function resetPrivilegesSql(entry: ArchiveEntry): string {
  const name = literal(ident(entry.schema, entry.tag));
  if (RELATION.test(entry.type)) {
    return executeEachSql(`select distinct format('revoke all on %s from %s', oid::regclass, ${GRANTEE})
      from pg_class, aclexplode(relacl) where oid = ${name}::regclass and grantee <> relowner`);
  }
  if (ROUTINE.test(entry.type)) {
    return resetToPublicSql(
      "routine",
      `select oid::regprocedure, proowner, proacl from pg_proc where oid = ${literal(signatureOf(entry))}::regprocedure`,
    );
  }
  if (TYPE.test(entry.type)) {
    // Before PostgreSQL 17, a range's multirange type has privileges of its own.
    return resetToPublicSql(
      "type",
      `select oid::regtype, typowner, typacl from pg_type
       where oid in (${name}::regtype, (select rngmultitypid from pg_range where rngtypid = ${name}::regtype))`,
    );
  }
  return "";
}

/** Makes a schema that only its owner may use, whatever the node's default privileges are. */
export function createSchemaSql(schema: string): string {
  const revokes = `select distinct format('revoke all on schema %I from %s', nspname, ${GRANTEE})
      from pg_namespace, aclexplode(nspacl) where nspname = ${literal(schema)} and grantee <> nspowner`;
  return `create schema ${ident(schema)}; ${executeEachSql(revokes)}`;
}

/** Like `createSchemaSql`, then `onCreation`. A schema that exists stays as it is. */
export function ensureSchemaSql(schema: string, onCreation = ""): string {
  const body = `begin ${createSchemaSql(schema)} ${onCreation} exception when duplicate_schema then null; end`;
  return `do ${literal(body)};`;
}

/** The tag is the unquoted name and then the input types. The DROP statement tells where that name ends. */
function signatureOf({ schema, tag, drop }: ArchiveEntry): string {
  const name = DROPPED_NAME.exec(drop)?.[1]?.replaceAll('""', '"') ?? "";
  const inputs = tag.slice(name.length);
  return ident(schema, name) + (inputs === "(*)" ? "()" : inputs);
}

/** Routines and types start with all privileges for their owner and PUBLIC. `objects` selects name, owner and ACL. */
function resetToPublicSql(kind: "routine" | "type", objects: string): string {
  return executeEachSql(`select format('revoke all on ${kind} %1$s from %2$s; grant all on ${kind} %1$s to public, %3$s', name,
        (select coalesce(string_agg(${GRANTEE}, ', '), 'public') from aclexplode(acl)), owner::regrole)
      from (${objects}) o (name, owner, acl) where acl is not null`);
}

/** Runs the statements that a query selects. */
function executeEachSql(query: string): string {
  const body = `declare statement text; begin
    for statement in
      ${query}
    loop execute statement; end loop; end`;
  return `do ${literal(body)};`;
}

import { grantSql } from "../catalog/access.ts";
import type { Extension } from "../catalog/dependencies.ts";
import { ident, type Queryable, rows } from "../sql.ts";
import type { SchemaObject } from "./objects.ts";
import { ensureSchemaSql } from "./privileges.ts";

export async function findMissingExtensions(client: Queryable, needed: Extension[]): Promise<Extension[]> {
  if (needed.length === 0) return [];
  const present = await rows<{ name: string }>(client, "select extname as name from pg_extension");
  return needed.filter((extension) => !present.some(({ name }) => name === extension.name));
}

export function createExtensionsSql(extensions: Extension[]): string {
  return extensions
    .map((extension) => {
      const { name, schema } = extension;
      const before = schema === "pg_catalog" ? "" : createExtensionSchemaSql(extension);
      return `${before}create extension if not exists ${ident(name)} schema ${ident(schema)} cascade;`;
    })
    .join("");
}

/** A role that may not use the schema would silently get other operators. A schema that exists keeps its grants. */
function createExtensionSchemaSql({ schema, usage }: Extension): string {
  const grants = usage.map(
    (grant) => `begin ${grantSql(schema, [grant])} exception when undefined_object then null; end;`,
  );
  return ensureSchemaSql(schema, grants.join(""));
}

/**
 * A role can be handed an object only in a schema where it may create, and its indexes and constraints
 * are checked with its own rights. The shard's real grants replace these when the copy is complete.
 */
export function admitOwnersSql(objects: SchemaObject[]): string {
  const owners = new Map(objects.filter((object) => object.owner).map((o) => [ident(o.schema, o.owner), o]));
  return [...owners.values()]
    .map(({ schema, owner }) =>
      grantSql(schema, [
        { grantee: owner, privilege: "USAGE", grantable: false },
        { grantee: owner, privilege: "CREATE", grantable: false },
      ]),
    )
    .join("");
}

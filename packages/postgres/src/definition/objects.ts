import { createHash } from "node:crypto";
import { tableKey } from "../catalog/tables.ts";
import type { NodeAddress } from "../connection.ts";
import { ident, literal } from "../sql.ts";
import type { ArchiveEntry } from "./archive.ts";
import { type DumpOptions, dumpSchemas } from "./pg-dump.ts";
import { resetPrivilegesSql } from "./privileges.ts";

/** One thing in a shard's schema, with the statements that make and remove it. */
export interface SchemaObject {
  /** The same from dump to dump. A table's is its `tableKey`. */
  key: string;
  type: string;
  schema: string;
  name: string;
  owner: string;
  /** It is made after the rows are in. */
  afterData: boolean;
  create: string;
  /** Empty for what has no DROP of its own, such as a grant or a comment. */
  drop: string;
  needs: string[];
}

const OWNED =
  /^(AGGREGATE|COLLATION|CONVERSION|DOMAIN|FUNCTION|PROCEDURE|OPERATOR.*|(FOREIGN )?TABLE|TYPE|(MATERIALIZED )?VIEW|SEQUENCE|STATISTICS|TEXT SEARCH (DICTIONARY|CONFIGURATION))$/;

/** pg_dump leaves these until the rows are in, when the tables' grants would already have shown every row. */
const ROW_SECURITY = /^(ROW SECURITY|POLICY)$/;

/** The objects of the schemas, in an order in which they can be made, without the schemas themselves or fences. */
export async function readDefinition(
  node: NodeAddress,
  schemas: string[],
  options: DumpOptions,
): Promise<SchemaObject[]> {
  const objects = new Map<number, SchemaObject>();
  const taken = new Set<string>();
  const entries = (await dumpSchemas(node, schemas, options)).filter(belongsToShard);
  for (const entry of entries) {
    let key = entry.type === "TABLE" ? tableKey({ schema: entry.schema, name: entry.tag }) : keyOf(entry);
    while (taken.has(key)) key += "+";
    taken.add(key);
    const { type, schema, tag: name, owner } = entry;
    const drop = dropSql(entry);
    // A comment or grant has no section of its own: it follows its subject.
    const afterData =
      entry.section === "none" || ROW_SECURITY.test(type)
        ? entry.dependencies.some((id) => objects.get(id)?.afterData)
        : entry.section === "post-data";
    objects.set(entry.id, {
      key,
      type,
      schema,
      name,
      owner,
      afterData,
      create: createSql(entry, drop),
      drop,
      needs: [],
    });
  }
  for (const entry of entries) {
    objects.get(entry.id)?.needs.push(...entry.dependencies.flatMap((id) => objects.get(id)?.key ?? []));
  }
  return [...objects.values()];
}

function belongsToShard(entry: ArchiveEntry): boolean {
  const isFence = entry.type === "TRIGGER" && entry.create.includes('EXECUTE FUNCTION "reshard".');
  return entry.schema !== "" && !isFence;
}

function keyOf({ type, schema, tag, drop }: ArchiveEntry): string {
  return createHash("sha256")
    .update(JSON.stringify([type, schema, tag, drop]))
    .digest("base64url");
}

/** pg_dump has no DROP for a partition's index, as that goes with its parent. But it is made before it is attached. */
function dropSql({ type, schema, tag, drop }: ArchiveEntry): string {
  return type === "INDEX" ? `DROP INDEX ${ident(schema, tag)}` : drop.trim().replace(/( CASCADE)?;$/, "");
}

/** Adds what pg_restore would: the storage defaults before the statement, and the owner after it. */
function createSql(entry: ArchiveEntry, drop: string): string {
  const { tablespace, accessMethod, partitioned } = entry;
  const subject = drop.slice("DROP ".length);
  return [
    tablespace !== null && `set local default_tablespace = ${literal(tablespace)};`,
    accessMethod && !partitioned && `set local default_table_access_method = ${literal(accessMethod)};`,
    entry.create,
    accessMethod && partitioned && `alter ${subject} set access method ${ident(accessMethod)};`,
    drop && entry.owner && OWNED.test(entry.type) && `alter ${subject} owner to ${ident(entry.owner)};`,
    resetPrivilegesSql(entry),
  ]
    .filter(Boolean)
    .join("\n");
}

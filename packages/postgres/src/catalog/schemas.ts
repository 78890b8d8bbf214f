import { readFileSync } from "node:fs";
import { ident, type Queryable, rows } from "../sql.ts";

/** Marks the schema of views that is left in place of a moved shard, and that fails every statement on them. */
export const TOMBSTONE_COMMENT = "reshard tombstone: this shard has moved to another node";

/** The OIDs of the schemas named in the text array $1. */
export const NAMESPACES = "array(select oid from pg_namespace where nspname = any($1::text[]))";

/** The objects directly in those schemas. pg_depend finds them by index, as no catalog's own column can. */
export const MEMBERS = `
  select classid, objid from pg_depend
  where refclassid = 'pg_namespace'::regclass and refobjid = any(${NAMESPACES})`;

/** The pg_class rows of those schemas, without indexes and TOAST tables. */
export const RELATIONS = `
  select c.* from pg_class c
  where c.oid = any(array(select objid from (${MEMBERS}) m where classid = 'pg_class'::regclass))`;

/** The same without those that belong to an extension. */
export const OWN_RELATIONS = `${RELATIONS}
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')`;

/** The condition that `nspname` is neither PostgreSQL's nor reshard's. */
export const IS_USER_SCHEMA = "nspname !~ '^(pg_|reshard$|reshard_|information_schema$)'";

export interface FoundSchema {
  name: string;
  holdsObjects: boolean;
  /** Marked as a tombstone, and nothing in it can hold data. */
  tombstone: boolean;
}

export function findSchemas(client: Queryable, names: string[]): Promise<FoundSchema[]> {
  return rows(
    client,
    `select nspname as name, held.objects > 0 as "holdsObjects",
            held.stores = 0 and obj_description(n.oid, 'pg_namespace') is not distinct from $2 as tombstone
     from pg_namespace n, lateral (
       select count(*) as objects, count(*) filter (where c.relkind in ('r', 'm', 'S', 'f')) as stores
       from pg_depend d left join pg_class c on d.classid = 'pg_class'::regclass and c.oid = d.objid
       where d.refclassid = 'pg_namespace'::regclass and d.refobjid = n.oid and d.deptype = 'n'
     ) held
     where nspname = any($1::text[]) order by 1`,
    [names, TOMBSTONE_COMMENT],
  );
}

const DROPS_PER_TRANSACTION = 100;

/**
 * Drops a schema with all that is in it. The lock table is too small to drop thousands of tables at
 * once, so they go in batches, partitions first. `guard` starts each transaction.
 */
export async function dropSchema(client: Queryable, schema: string, guard = ""): Promise<void> {
  const tables = await rows<{ name: string }>(
    client,
    `select relname as name from (${OWN_RELATIONS}) c where relkind in ('r', 'p')
     order by relispartition desc, relkind desc`,
    [[schema]],
  );
  const start = `${guard}; set local lock_timeout = '100ms'`;
  while (tables.length > DROPS_PER_TRANSACTION) {
    const batch = tables.splice(0, DROPS_PER_TRANSACTION).map((table) => ident(schema, table.name));
    await client.query(`${start}; drop table if exists ${batch.join(", ")} cascade`);
  }
  await client.query(`${start}; drop schema if exists ${ident(schema)} cascade`);
}

const FRAGMENTS: Record<string, string> = { MEMBERS, NAMESPACES, OWN_RELATIONS, RELATIONS };

/** Reads a catalog query from a file, and fills in the fragments that it names, such as `:RELATIONS`. */
export function catalogQuery(file: URL): string {
  return readFileSync(file, "utf8").replace(
    /(?<!:):([A-Z_]+)/g,
    (text, name: string) => FRAGMENTS[name] ?? text,
  );
}

import {
  findHolders,
  ident,
  isLockTimeout,
  onRelations,
  outlastUntil,
  type Queryable,
  rows,
} from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";

/** A table's place in one of the operator's publications. */
interface Listing {
  publication: string;
  /** Quoted. */
  table: string;
  /** Its column list and row filter. */
  clause: string;
  /** It is listed by name, not through its schema, and the role may take it out. */
  removable: boolean;
  /** Whether the publication has updates, and deletes. Only then must the clause suit the replica identity. */
  updates: boolean;
  deletes: boolean;
}

const BY_SCHEMA =
  "exists (select from pg_publication_namespace where pnpubid = p.oid and pnnspid = c.relnamespace)";

function readListings(client: Queryable, tables: number[]): Promise<Listing[]> {
  return rows(
    client,
    `select pubname as publication, c.oid::regclass::text as table,
            coalesce((select '(' || string_agg(quote_ident(attname), ', ' order by attnum) || ')' from pg_attribute
                      where attrelid = c.oid and attnum = any(r.prattrs::smallint[])), '')
              || coalesce(' where (' || pg_get_expr(r.prqual, c.oid) || ')', '') as clause,
            r.oid is not null and pg_has_role(pubowner, 'usage') as removable, pubupdate as updates, pubdelete as deletes
     from pg_publication p cross join pg_class c left join pg_publication_rel r on prpubid = p.oid and prrelid = c.oid
     where pubname !~ '^reshard_' and c.oid = any($1::oid[])
       and (r.oid is not null or not relispartition and ${BY_SCHEMA})`,
    [tables],
  );
}

/** The publications that the source's tables are in, and those that the target's are to be in: the same, plus `named`. */
export async function planListings(source: Queryable, tables: number[], named: string[] = []) {
  const present = await readListings(source, tables);
  if (named.length === 0) return { present, wanted: present };
  const asked = await rows<Listing>(
    source,
    `select publication, oid::regclass::text as table, '' as clause, false as removable, true as updates, true as deletes
     from unnest($2::text[]) publication, pg_class where oid = any($1::oid[]) and not relispartition`,
    [tables, named],
  );
  return { present, wanted: [...present, ...asked] };
}

/** The listings whose publication exists on the node and does not cover their table yet. */
export async function findUnlisted(client: Queryable, wanted: Listing[]): Promise<Listing[]> {
  if (wanted.length === 0) return [];
  const missing = await rows<{ place: number }>(
    client,
    `select place::integer - 1 as place from unnest($1::text[], $2::text[]) with ordinality w (publication, name, place)
     join pg_publication p on pubname = publication join pg_class c on c.oid = to_regclass(name)
     where not puballtables and not ${BY_SCHEMA}
       and not exists (select from pg_publication_rel where prpubid = p.oid and prrelid = c.oid)
     order by 1`,
    [wanted.map(({ publication }) => publication), wanted.map(({ table }) => table)],
  );
  return missing.flatMap(({ place }) => wanted[place] ?? []);
}

/** A column list or a row filter that was never tried on updates or deletes could make the application's fail. */
export async function checkClauses(target: Queryable, node: string, wanted: Listing[]): Promise<Finding[]> {
  const untried = wanted.filter(({ clause, updates, deletes }) => clause !== "" && !(updates && deletes));
  if (untried.length === 0) return [];
  const found = await rows<{ publication: string; table: string }>(
    target,
    `select publication, min("table") as table
     from jsonb_to_recordset($1) w (publication text, "table" text, updates boolean, deletes boolean)
     join pg_publication p on pubname = publication
     where not puballtables and (pubupdate and not updates or pubdelete and not deletes)
       and not exists (select from pg_publication_rel where prpubid = p.oid and prrelid = to_regclass("table"))
     group by 1 order by 1`,
    [JSON.stringify(untried)],
  );
  return found.map(({ publication, table }) =>
    finding(
      "publication-differs",
      publication,
      `Publication ${ident(publication)} on node ${node} has updates or deletes, and its namesake on the source has not. With the column list or row filter of ${table}, they could fail there.`,
    ),
  );
}

export const listSql = ({ publication, table, clause }: Listing): string =>
  `alter publication ${ident(publication)} add table only ${table} ${clause}`;

export const unlistSql = ({ publication, table }: Listing): string =>
  `alter publication ${ident(publication)} drop table only ${table}`;

const TABLES_PER_TRANSACTION = 100;
/** A writer is between the two lookups for microseconds, unless it gets no CPU. */
const WRITERS_MS = 1000;

/**
 * A writer lists its table's publications and then looks each up, with no lock, and fails if one is dropped in between.
 * So the tables leave first, and the writers that may have listed it get time to end. `guard` starts each transaction.
 */
export async function dropPublication(client: Queryable, name: string, guard = ""): Promise<void> {
  const tables = await rows<{ oid: number; name: string }>(
    client,
    `select prrelid as oid, prrelid::regclass::text as name
     from pg_publication_rel join pg_publication p on p.oid = prpubid where pubname = $1`,
    [name],
  );
  const writers = `${onRelations(tables.map(({ oid }) => oid))} and mode = 'RowExclusiveLock'`;
  while (tables.length > 0) {
    const batch = tables.splice(0, TABLES_PER_TRANSACTION).map((table) => `only ${table.name}`);
    // A vacuum or an index build has the lock that this needs, and must not hold up a cancel.
    await client
      .query(`${guard}; set local lock_timeout = 100; alter publication ${ident(name)} drop table ${batch}`)
      .catch((error) => isLockTimeout(error) || Promise.reject(error));
  }
  await outlastUntil(() => findHolders(client, writers), AbortSignal.timeout(WRITERS_MS));
  await client.query(`${guard}; drop publication if exists ${ident(name)}`);
}

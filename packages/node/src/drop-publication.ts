import {
  findHolders,
  ident,
  isLockTimeout,
  onRelations,
  outlast,
  type Queryable,
  rows,
} from "@reshard/postgres";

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
  const timeout = AbortSignal.timeout(WRITERS_MS);
  await outlast(
    () => findHolders(client, writers),
    timeout,
    () => {},
  ).catch((error) => timeout.aborted || Promise.reject(error));
  await client.query(`${guard}; drop publication if exists ${ident(name)}`);
}

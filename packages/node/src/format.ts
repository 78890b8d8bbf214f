import { one, type Queryable } from "@reshard/postgres";

/** Taken by every transaction that makes, changes or drops the objects of the `reshard` schema. No writer takes it. */
export const LOCK_SCHEMA = "pg_advisory_xact_lock(hashtextextended('reshard install', 0))";

export async function isInstalled(client: Queryable): Promise<boolean> {
  // A query, unlike to_regclass, sees what another session committed while this one waited for a lock.
  const { found } = await one<{ found: boolean }>(
    client,
    `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                    where n.nspname = 'reshard' and c.relname = 'format') as found`,
  );
  return found;
}

/** The number of the last migration that the node has had, or 0 if it has no `reshard` schema. */
export async function readFormat(client: Queryable): Promise<number> {
  if (!(await isInstalled(client))) return 0;
  return (await one<{ version: number }>(client, "select version from reshard.format")).version;
}

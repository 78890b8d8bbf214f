import { one, type Queryable } from "@reshard/postgres";

/** The size of the server's databases and of its log, as far as the role may see them. SQL cannot see the disk. */
export async function readUsedBytes(client: Queryable): Promise<number> {
  const { databases, seesLog } = await one<{ databases: number; seesLog: boolean }>(
    client,
    `select sum(pg_database_size(oid))::float8 as databases, has_function_privilege('pg_ls_waldir()', 'execute') as "seesLog"
     from pg_database where has_database_privilege(oid, 'connect') or pg_has_role('pg_read_all_stats', 'usage')`,
  );
  const log = seesLog
    ? "select sum(size)::float8 as bytes from pg_ls_waldir()"
    : "select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::float8 as bytes from pg_replication_slots";
  return databases + (await one<{ bytes: number }>(client, log)).bytes;
}

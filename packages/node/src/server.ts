import { randomBytes } from "node:crypto";
import { one, type Queryable } from "@reshard/postgres";

export interface NodeIdentity {
  /** Equal for one database under two names, but also for its physical clones. */
  identity: string;
  /** The server's major version. */
  version: number;
  standby: boolean;
  /** Rises when a standby is promoted or a backup is recovered. 0 on a standby. */
  timeline: number;
}

/** A server and its timeline. An LSN means something only for as long as this stays the same. */
export const lineageOf = ({ identity, timeline }: Pick<NodeIdentity, "identity" | "timeline">): string =>
  `${identity}/${timeline}`;

// The control file learns of a new timeline only at the next checkpoint, so it is read from a WAL file's name.
export function identifyNode(client: Queryable): Promise<NodeIdentity> {
  return one(
    client,
    `select (select system_identifier from pg_control_system()) || '/' || oid as identity,
            current_setting('server_version_num')::integer / 10000 as version,
            pg_is_in_recovery() as standby,
            case when pg_is_in_recovery() then 0
              else ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::integer end as timeline
     from pg_database where datname = current_database()`,
  );
}

/** Advisory locks belong to one database of one running server, so a clone does not see them. */
export async function isSameDatabase(a: Queryable, b: Queryable): Promise<boolean> {
  const key = randomBytes(8).readBigInt64BE().toString();
  await a.query("select pg_advisory_lock($1::bigint)", [key]);
  const { free } = await one<{ free: boolean }>(b, "select pg_try_advisory_xact_lock($1::bigint) as free", [
    key,
  ]);
  await a.query("select pg_advisory_unlock($1::bigint)", [key]);
  return !free;
}

/** The size of the server's databases and of its WAL, as far as the role may see them. SQL cannot see the disk. */
export async function readUsedBytes(client: Queryable): Promise<number> {
  const { databases, seesWal } = await one<{ databases: number; seesWal: boolean }>(
    client,
    `select sum(pg_database_size(oid))::float8 as databases, has_function_privilege('pg_ls_waldir()', 'execute') as "seesWal"
     from pg_database where has_database_privilege(oid, 'connect') or pg_has_role('pg_read_all_stats', 'usage')`,
  );
  const wal = seesWal
    ? "select sum(size)::float8 as bytes from pg_ls_waldir()"
    : "select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::float8 as bytes from pg_replication_slots";
  return databases + (await one<{ bytes: number }>(client, wal)).bytes;
}

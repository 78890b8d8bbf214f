import {
  ident,
  OWN_RELATIONS,
  one,
  type Queryable,
  retry,
  runOneStatement,
  SESSION_SETUP,
  type Statement,
  sqlState,
  transientCause,
} from "@reshard/postgres";
import { hasTransientCode, ReshardError } from "@reshard/shardmap";
import pg from "pg";

/** A runner that freezes must not keep the application's tables locked. */
const FROZEN = "set idle_in_transaction_session_timeout = '30s'";
const CLEAN = "set session authorization default; reset role; reset all";

/** The session as a migration's statements find it. */
export interface SessionSettings {
  role: string;
  /** Undefined leaves the database's own search_path. */
  schema: string | undefined;
  lockTimeoutMs: number;
}

/** Set again after each SET in a migration, which must not change these. pg_dump's output turns lock_timeout off. */
const pinned = (lockTimeoutMs: number) =>
  `set lock_timeout = ${lockTimeoutMs}; set client_encoding = 'UTF8'; set standard_conforming_strings = on; ${FROZEN}`;

/** Undoes whatever a migration has set. */
export async function becomeReshard(client: Queryable, lockTimeoutMs: number): Promise<void> {
  await client.query(`${CLEAN}; ${SESSION_SETUP}; ${pinned(lockTimeoutMs)}`);
}

/**
 * Switches to the migration's role, with the database's own settings in place of reshard's: converting a column's
 * type depends on TimeZone, for example. Then repeats the SET statements among the file's `earlier` ones.
 */
export async function becomeOwner(
  client: Queryable,
  settings: SessionSettings,
  earlier: Statement[],
): Promise<void> {
  const path = settings.schema === undefined ? "" : `set search_path = ${ident(settings.schema)}, public;`;
  await client.query(
    `${CLEAN}; deallocate all; set statement_timeout = 0; set default_transaction_read_only = off;
     ${path} ${pinned(settings.lockTimeoutMs)}; set role ${ident(settings.role)}`,
  );
  for (const statement of earlier) if (statement.isSetting) await execute(client, statement, settings);
}

/** PostgreSQL's answer to one statement of a migration. */
export class StatementFailed extends Error {
  readonly line: number;
  override readonly cause: pg.DatabaseError;

  constructor(line: number, cause: pg.DatabaseError) {
    super(cause.message);
    this.line = line;
    this.cause = cause;
  }
}

const unwrapped = (error: unknown) => (error instanceof StatementFailed ? error.cause : error);

export const stateOf = (error: unknown): string | undefined => sqlState(unwrapped(error));

/** Whether a migration that failed in this way is tried again. */
export function isRetryable(error: unknown): boolean {
  // The map lags behind the nodes for a moment after a cutover.
  if (error instanceof ReshardError) return hasTransientCode(error) || error.code === "ownership-mismatch";
  const cause = transientCause(unwrapped(error));
  // A migration uses no slot. For DDL these two SQLSTATEs mean pending trigger events or temp_file_limit.
  return cause !== undefined && cause !== "slot-in-use" && cause !== "too-many-slots";
}

export async function execute(
  client: Queryable,
  statement: Statement,
  settings: SessionSettings,
): Promise<void> {
  await runOneStatement(client, statement.sql).catch((error) => {
    throw error instanceof pg.DatabaseError ? new StatementFailed(statement.line, error) : error;
  });
  if (statement.isSetting) await client.query(pinned(settings.lockTimeoutMs));
}

/** The role that owns most of the schemas' relations, or else the first schema, or else the database. */
export async function findOwner(client: Queryable, schemas: string[]): Promise<string> {
  const { owner } = await one<{ owner: string }>(
    client,
    `select pg_get_userbyid(coalesce(
       (select mode() within group (order by relowner) from (${OWN_RELATIONS}) c),
       (select nspowner from pg_namespace where nspname = ($1::text[])[1]
        and pg_get_userbyid(nspowner) not in ('pg_database_owner', session_user)),
       (select datdba from pg_database where datname = current_database()))) as owner`,
    [schemas],
  );
  return owner;
}

const END_HOLDER = `select pg_terminate_backend(pid) from pg_locks
  where locktype = 'advisory' and objsubid = 1 and granted and pid = coalesce($2, pid)
    and (classid::bigint << 32 | objid::bigint) = hashtextextended($1, 0)
    and database = (select oid from pg_database where datname = current_database())`;

/** Ends the session that holds a place's lock. With `pid`, only if it is that one. */
export async function endLockHolder(
  client: Queryable,
  key: string,
  pid: number | null = null,
): Promise<void> {
  await client.query(END_HOLDER, [key, pid]);
}

/**
 * Makes this the only session that migrates a place, and returns its pid. A dead runner's statement may still be
 * running, and is ended.
 */
export function lockPlace(client: Queryable, key: string): Promise<number> {
  const sql = "select pg_try_advisory_lock(hashtextextended($1, 0)) as taken, pg_backend_pid() as pid";
  const tryLock = async () => {
    const { taken, pid } = await one<{ taken: boolean; pid: number }>(client, sql, [key]);
    if (taken) return pid;
    await endLockHolder(client, key);
    const hint = "Run the migration again when it has ended.";
    throw new ReshardError("migration-blocked", "The session of an earlier run does not end.", hint);
  };
  return retry(tryLock, {
    timeoutMs: 5000,
    factor: 1,
    shouldRetry: (error) => error instanceof ReshardError,
  });
}

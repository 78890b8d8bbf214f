import { setTimeout as sleep } from "node:timers/promises";
import type { Statement } from "@reshard/postgres";
import { ident, OWN_RELATIONS, one, type Queryable, SESSION_SETUP } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import pg from "pg";

/** A runner that freezes must not keep the application's tables locked. */
const FROZEN = "set idle_in_transaction_session_timeout = '30s'";
const CLEAN = "set session authorization default; reset role; reset all";

/** The session as a migration's statements find it. */
export interface Surroundings {
  role: string;
  /** Undefined leaves the database's own search_path. */
  schema: string | undefined;
  lockTimeoutMs: number;
}

/** What a migration's SET cannot change. pg_dump, for one, turns lock_timeout off. */
const pinned = (lockTimeoutMs: number) =>
  `set lock_timeout = ${lockTimeoutMs}; set client_encoding = 'UTF8'; set standard_conforming_strings = on; ${FROZEN}`;

/** Undoes whatever a migration has set. */
export async function becomeReshard(client: Queryable, lockTimeoutMs: number): Promise<void> {
  await client.query(`${CLEAN}; ${SESSION_SETUP}; ${pinned(lockTimeoutMs)}`);
}

/** Gives the session the database's own settings, as a change of type goes by its TimeZone, and then the file's. */
export async function becomeOwner(
  client: Queryable,
  around: Surroundings,
  earlier: Statement[],
): Promise<void> {
  const path = around.schema === undefined ? "" : `set search_path = ${ident(around.schema)}, public;`;
  await client.query(
    `${CLEAN}; deallocate all; set statement_timeout = 0; set default_transaction_read_only = off;
     ${path} ${pinned(around.lockTimeoutMs)}; set role ${ident(around.role)}`,
  );
  for (const statement of earlier) if (statement.isSetting) await execute(client, statement, around);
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

export async function execute(client: Queryable, statement: Statement, around: Surroundings): Promise<void> {
  // The extended protocol takes one statement only, however the server reads the text.
  const query = new pg.Query({ text: statement.sql, queryMode: "extended" } as pg.QueryConfig);
  await new Promise((resolve, reject) =>
    // Rows that have a listener are not collected.
    client.query(
      query
        .on("row", () => {})
        .on("end", resolve)
        .on("error", reject),
    ),
  ).catch((error) => {
    throw error instanceof pg.DatabaseError ? new StatementFailed(statement.line, error) : error;
  });
  if (statement.isSetting) await client.query(pinned(around.lockTimeoutMs));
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

/** Ends the session that has the turn, or with `pid`, only if it is that one. */
export async function endTurn(client: Queryable, key: string, pid: number | null = null): Promise<void> {
  await client.query(END_HOLDER, [key, pid]);
}

/** Makes this the only session that migrates a place. A dead runner's statement may still be running, and is ended. */
export async function takeTurn(client: Queryable, key: string): Promise<number> {
  const sql = "select pg_try_advisory_lock(hashtextextended($1, 0)) as taken, pg_backend_pid() as pid";
  for (let tries = 0; tries < 100; tries++) {
    const { taken, pid } = await one<{ taken: boolean; pid: number }>(client, sql, [key]);
    if (taken) return pid;
    await endTurn(client, key);
    await sleep(50);
  }
  const hint = "Run the migration again when it has ended.";
  throw new ReshardError("migration-blocked", "The session of an earlier run does not end.", hint);
}

import { fileURLToPath } from "node:url";
import { configOf, ignoreUnheardErrors } from "@reshard/postgres";
import { type ErrorCode, ReshardError } from "@reshard/shardmap";
import { type AnyColumn, eq, type SQL, sql } from "drizzle-orm";
import { drizzle, type NodePgDatabase } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";
import pg from "pg";
import { z } from "zod";
import { Changes } from "./changes.ts";
import { control } from "./schema/columns.ts";
import { fleet } from "./schema/fleet.ts";
import type { Secrets } from "./secrets.ts";
import { Session } from "./session.ts";

export type Sql = NodePgDatabase;

const migrationsFolder = fileURLToPath(new URL("../../../migrations", import.meta.url));

function addressed(url: string) {
  try {
    return configOf(url);
  } catch (error) {
    const message = `RESHARD_DATABASE_URL cannot be used: ${(error as Error).message}`;
    throw new ReshardError(
      "invalid-setting",
      message,
      "Percent-encode special characters, and see docs/tls.md.",
    );
  }
}

export function connectionConfig(url: string, purpose: string) {
  return {
    application_name: `reshard ${purpose}`,
    connectionTimeoutMillis: 5000,
    query_timeout: 15_000,
    keepAlive: true,
    // A frozen process must not keep a move's row locked for longer than its lease.
    idle_in_transaction_session_timeout: 5000,
    options: "-c synchronous_commit=on -c DateStyle=ISO -c default_transaction_isolation=read\\ committed",
    ...addressed(url),
  } satisfies pg.ClientConfig;
}

const onCommit = new WeakMap<Sql, (() => void)[]>();

/** Runs `act` once `db`'s transaction has committed, or at once if it is in none. */
export function afterCommit(db: Sql, act: () => void): void {
  if (!onCommit.get(db)?.push(act)) act();
}

/** As a condition, it lets this one statement commit without waiting for the disk. */
export const notDurable = sql`set_config('synchronous_commit', 'off', true) is not null`;

export async function inTransaction<T>(
  client: pg.Client | pg.PoolClient,
  use: (tx: Sql) => Promise<T>,
): Promise<T> {
  const [tx, acts]: [Sql, (() => void)[]] = [drizzle(client), []];
  onCommit.set(tx, acts);
  await client.query("begin");
  try {
    const result = await use(tx);
    await client.query("commit");
    for (const act of acts) act();
    return result;
  } catch (error) {
    await client.query("rollback").catch(() => {});
    throw error;
  }
}

export const now = sql`clock_timestamp()`;
export const fromNow = (ms: number | SQL): SQL => sql`clock_timestamp() + ${ms} * interval '1 ms'`;

/** 0 if the time has passed, or is null. */
export const msUntil = (time: AnyColumn | SQL) =>
  sql<number>`greatest(extract(epoch from ${time} - clock_timestamp()) * 1000, 0)::float8`;

/** Rows in groups that stay under the protocol's 65,535 parameters. */
export function* batches<T>(rows: T[]): Generator<T[]> {
  for (let start = 0; start < rows.length; start += 2000) yield rows.slice(start, start + 2000);
}

function openPool(url: string, purpose: string): pg.Pool {
  const pool = new pg.Pool({ ...connectionConfig(url, purpose), max: 8 });
  return pool.on("error", () => {});
}

const RECONNECT_MS = 250;

export class Database {
  readonly url: string;
  readonly secrets: Secrets;
  readonly pool: pg.Pool;
  /** For the writes of leases' holders, so that no flood of requests delays a renewal or the map after a cutover. */
  readonly leasePool: pg.Pool;
  readonly sql: Sql;
  readonly changes = new Changes();
  #session: Session;
  #closed = false;

  constructor(url: string, secrets: Secrets) {
    ignoreUnheardErrors();
    this.url = url;
    this.secrets = secrets;
    this.pool = openPool(url, "control");
    this.leasePool = openPool(url, "lease");
    this.sql = drizzle(this.pool);
    this.#session = this.#openSession();
  }

  /** The current one. A session that is lost is replaced, as the process must go on hearing of changes. */
  get session(): Session {
    if (this.#session.lost.aborted && !this.#closed) this.#session = this.#openSession();
    return this.#session;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#session.close();
    await Promise.all([this.pool.end(), this.leasePool.end()]);
  }

  #openSession(): Session {
    const session = new Session(connectionConfig(this.url, "locks"), this.changes);
    session.lost.addEventListener("abort", () => setTimeout(() => this.session, RECONNECT_MS).unref());
    return session;
  }

  /** A connection that saw an error may be half open, so it is not reused. */
  async withClient<T>(use: (client: pg.PoolClient) => Promise<T>, pool = this.pool): Promise<T> {
    const client = await pool.connect();
    try {
      const result = await use(client);
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  transaction<T>(use: (tx: Sql) => Promise<T>): Promise<T> {
    return this.withClient((client) => inTransaction(client, use));
  }

  /** For work that makes its own transactions. A process that freezes in it loses the lock. */
  withSessionLock<T>(name: string, use: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    return this.withClient(async (client) => {
      await client.query("set idle_session_timeout = '5s'");
      await client.query("select pg_advisory_lock(hashtextextended($1, 0))", [name]);
      const result = await use(client);
      await client.query("select pg_advisory_unlock_all(); reset idle_session_timeout");
      return result;
    });
  }

  /** Returns the fleet's id. */
  migrate(): Promise<string> {
    return this.withSessionLock("reshard migrate", async (client) => {
      const db = drizzle(client);
      await migrate(db, {
        migrationsFolder,
        migrationsSchema: control.schemaName,
        migrationsTable: "migrations",
      });
      await db.insert(fleet).values({}).onConflictDoNothing();
      return only(await db.select().from(fleet)).id;
    });
  }
}

/** The queries on one table, or on a few that belong together. */
export abstract class Store {
  protected readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

/** Text that is no UUID matches nothing, where PostgreSQL would refuse it. */
export const withId = (table: { id: AnyColumn }, id: string): SQL =>
  z.guid().safeParse(id).success ? eq(table.id, id) : sql`false`;

/** The first row, or a refusal with the code's usual remedy. */
export function found<T>([row]: T[], code: ErrorCode, message: string): T {
  if (row === undefined) throw new ReshardError(code, message);
  return row;
}

export function only<T>([row]: T[]): T {
  if (row === undefined) throw new Error("The control database returned no row");
  return row;
}

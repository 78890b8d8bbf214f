import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { openPool, openSession, run, until, withSession } from "@reshard/sandbox";
import pg from "pg";
import { findClient } from "../programs.ts";
import { sharedControl } from "./shared.ts";

/** A superuser's URL, or something that has one. */
export type Server = string | { url: string };

export interface DatabaseOptions {
  encoding?: string;
  locale?: string;
}

export interface Database extends AsyncDisposable {
  /** The superuser's URL of this database. */
  url: string;
  database: string;
  major: number;
  /** The rows of the last statement. Runs on a pool, so use `connect` for anything with session state. */
  query<Row extends pg.QueryResultRow = pg.QueryResultRow>(sql: string, values?: unknown[]): Promise<Row[]>;
  /** A session of its own, closed with the database. */
  connect(): Promise<pg.Client>;
  /** Runs files through psql, and stops at the first error. */
  load(...files: string[]): Promise<void>;
  /** What pg_dump prints with these arguments. */
  dump(...args: string[]): Promise<string>;
}

export const urlOf = (server: Server): string => (typeof server === "string" ? server : server.url);

const unlessInUse = (error: pg.DatabaseError) => (error.code === "55006" ? false : Promise.reject(error));

/** DROP DATABASE takes idle replication slots along, but even FORCE refuses while one is active. */
async function dropDatabase(client: pg.Client, name: string): Promise<void> {
  const { rows } = await client.query("select oid from pg_database where datname = $1", [name]);
  const drop = async () => {
    await client.query(
      "select pg_terminate_backend(active_pid) from pg_replication_slots where database = $1",
      [name],
    );
    return client.query(`drop database if exists ${name} with (force)`).catch(unlessInUse);
  };
  await until(drop, { what: `the replication slots of ${name} to be released` });
  // Origins are the server's and few, so those of an unfinished move would be missed by other tests.
  const dropOrigins =
    "select pg_replication_origin_drop(roname) from pg_replication_origin where roname ~ $1";
  await until(() => client.query(dropOrigins, [`^reshard_.*_${rows[0]?.oid}_\\d+$`]).catch(unlessInUse), {
    what: `the replication origins of ${name} to be released`,
  });
}

/** A fresh database, by default on the shared control server. Disposing of it drops it with its slots. */
export async function createDatabase(
  server: Server = sharedControl(),
  { encoding, locale }: DatabaseOptions = {},
): Promise<Database> {
  const database = `test_${randomBytes(6).toString("hex")}`;
  const major = await withSession(urlOf(server), async (client) => {
    // The default strategy writes the whole template to the WAL, which other tests' slots would have to hold.
    await client.query(`create database ${database} template template0 strategy file_copy
      ${encoding ? `encoding ${pg.escapeLiteral(encoding)}` : ""}
      ${locale || encoding ? `locale ${pg.escapeLiteral(locale ?? "C")}` : ""}`);
    const { rows } = await client.query("select current_setting('server_version_num')::int / 10000 as major");
    return rows[0].major as number;
  });

  const address = new URL(urlOf(server));
  address.pathname = `/${database}`;
  const url = address.href;
  const env = { ...process.env, PGPASSWORD: decodeURIComponent(address.password) };
  address.password = "";
  const runClient = async (program: "psql" | "pg_dump", args: string[]) =>
    run(await findClient(program, major), [...args, `--dbname=${address.href}`], { env, cwd: process.cwd() });

  const pool = openPool(url, { max: 4, allowExitOnIdle: true });
  const sessions: pg.Client[] = [];

  return {
    url,
    database,
    major,
    query: async (sql, values) => [await pool.query(sql, values)].flat().at(-1)?.rows ?? [],
    async connect() {
      const client = await openSession(url);
      sessions.push(client);
      return client;
    },
    async load(...files) {
      await runClient("psql", [
        "-Xq",
        "-v",
        "ON_ERROR_STOP=1",
        ...files.map((file) => `--file=${resolve(file)}`),
      ]);
    },
    dump: (...args) => runClient("pg_dump", args),
    async [Symbol.asyncDispose]() {
      if (pool.ending) return;
      const closed = Promise.all([pool.end(), ...sessions.map((client) => client.end())]);
      // A test's own server may be down or gone, and then takes the database with it.
      await withSession(urlOf(server), (client) => dropDatabase(client, database)).catch((error) => {
        if (error.code !== "ECONNREFUSED") throw error;
      });
      await closed;
    },
  };
}

import { clientConfig, disconnect, ident, literal, messageOf, queryTogether } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap/error";
import pg from "pg";

/** A row of SHOW DATABASES. */
export interface DatabaseRow {
  name: string;
  host: string;
  port: number;
  database: string;
  paused: number;
  current_connections: number;
}

const TIMEOUT_MS = 5000;
/** The console drops a client whose message it reads in two parts, and it reads 4 kB at a time. */
const BATCH = 48;

function explain(error: unknown): ReshardError {
  const refused = /authenticat|password|not allowed|admin access|no such user/i.test(messageOf(error));
  return new ReshardError(
    refused ? "pgbouncer-refused" : "pgbouncer-unreachable",
    `PgBouncer's console: ${messageOf(error)}`,
    refused
      ? "Give the URL of a user in its admin_users, with that user's password."
      : "Check that PgBouncer runs, and that the URL leads to it.",
    { cause: error },
  );
}

/** One session on the console, opened on first use and again after any fault. */
class Session {
  readonly #url: string;
  #client: Promise<pg.Client> | undefined;

  constructor(url: string) {
    this.#url = url;
  }

  open(): Promise<pg.Client> {
    this.#client ??= this.#connect();
    return this.#client;
  }

  /** The commands leave in one write, so PgBouncer serves no client between them. */
  async run(...commands: string[]): Promise<pg.QueryResult[]> {
    const opened = this.open();
    try {
      return await queryTogether(await opened, commands);
    } catch (error) {
      if (this.#client === opened) this.close();
      throw explain(error);
    }
  }

  close(): void {
    this.#client?.then(disconnect, () => {});
    this.#client = undefined;
  }

  async #connect(): Promise<pg.Client> {
    const config = clientConfig({ name: "PgBouncer", url: this.#url }, "reshard pgbouncer");
    const client = new pg.Client({
      ...config,
      database: "pgbouncer",
      pipeline: true,
      query_timeout: TIMEOUT_MS,
    });
    client.on("error", () => {});
    await client.connect();
    return client;
  }
}

/** PgBouncer's admin console. */
export class AdminConsole {
  readonly #main: Session;
  /** PAUSE answers only once its transactions have ended, and never if RESUME comes first. */
  readonly #pauser: Session;
  #pauserUsed = false;

  constructor(url: string) {
    this.#main = new Session(url);
    this.#pauser = new Session(url);
  }

  async databases(): Promise<Map<string, DatabaseRow>> {
    return new Map((await this.#show<DatabaseRow>("databases")).map((row) => [row.name, row]));
  }

  async settings(): Promise<Map<string, string>> {
    return new Map(
      (await this.#show<{ key: string; value: string }>("config")).map((row) => [row.key, row.value]),
    );
  }

  /** The databases that have a server connection which is logging in. */
  async loggingIn(): Promise<Set<string>> {
    const pools = await this.#show<{ database: string; sv_login: number }>("pools");
    return new Set(pools.filter((pool) => pool.sv_login > 0).map((pool) => pool.database));
  }

  /** Does not wait for transactions to end: `databases` shows when they have. */
  async pause(names: string[]): Promise<void> {
    this.#pauserUsed = true;
    for (let start = 0; start < names.length; start += BATCH) {
      await this.#pauser.open().catch(() => {});
      this.#pauser
        .run(...names.slice(start, start + BATCH).map((name) => `pause ${ident(name)}`))
        .catch(() => {});
      await this.#show("version");
    }
  }

  /** Opens the session for the next PAUSE, so that the login is not part of the pause. Call it when nothing is paused. */
  async readyToPause(): Promise<void> {
    if (this.#pauserUsed) this.#pauser.close();
    this.#pauserUsed = false;
    await this.#pauser.run("show version").catch(() => this.#pauser.run("show version"));
  }

  /**
   * A pool's first client starts a login even in a pause, which cuts it short, and PgBouncer would not try
   * again for `server_login_retry`. RELOAD makes every client a first one, so RESUME goes in the same write.
   */
  async reloadAndResume(names: string[]): Promise<void> {
    if (names.length === 0) return void (await this.#main.run("reload"));
    const resumes = (start: number) =>
      names.slice(start, start + BATCH).map((name) => `resume ${ident(name)}`);
    const [, config] = await this.#main.run(
      "reload",
      "show config",
      "set server_login_retry = 0",
      ...resumes(0),
    );
    for (let start = BATCH; start < names.length; start += BATCH) await this.#main.run(...resumes(start));
    const usual = config?.rows.find((row) => row.key === "server_login_retry").value;
    await this.#main.run(`set server_login_retry = ${literal(usual)}`);
  }

  close(): void {
    this.#main.close();
    this.#pauser.close();
  }

  async #show<Row>(what: string): Promise<Row[]> {
    return (await this.#main.run(`show ${what}`))[0]?.rows ?? [];
  }
}

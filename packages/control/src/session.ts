import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { disconnect } from "@reshard/postgres";
import { type AnyColumn, type SQL, sql } from "drizzle-orm";
import pg from "pg";
import { CHANNEL, type Changes } from "./changes.ts";

/** The server ends the session of a process that is frozen or cut off, and so frees its locks. */
const IDLE_SESSION_TIMEOUT = "20s";
const HEARTBEAT_MS = 2000;
const QUERY_TIMEOUT_MS = 10_000;

/** An advisory lock on a random number. Stored in a row, it tells other processes that its holder is alive. */
interface LivenessKey extends Disposable {
  key: bigint;
}

/** Whether a session holds the `LivenessKey` in this column. The shared lock is granted only if none does. */
export const isAlive = (key: AnyColumn): SQL<boolean> => sql`not pg_try_advisory_xact_lock_shared(${key})`;

/**
 * A process's one lasting connection to the control database. It listens for changes and holds the advisory locks,
 * which PostgreSQL frees the moment that the process dies. No statement on it waits, and any that fails ends it.
 */
export class Session {
  readonly #client: pg.Client;
  readonly #lost = new AbortController();
  readonly #heartbeat = setInterval(() => this.query("select").catch(() => {}), HEARTBEAT_MS).unref();
  #turn: Promise<unknown>;

  constructor(config: pg.ClientConfig, changes: Changes) {
    this.#client = new pg.Client({ ...config, query_timeout: QUERY_TIMEOUT_MS });
    this.#client.on("error", (error) => this.#lose(error));
    this.#client.on("notification", ({ payload = "" }) => changes.receive(payload));
    setMaxListeners(0, this.lost);
    const start = async () => {
      await this.#client.connect();
      await this.#client.query(`set idle_session_timeout = '${IDLE_SESSION_TIMEOUT}'; listen ${CHANNEL}`);
      changes.wakeAll();
      this.lost.addEventListener("abort", () => changes.wakeAll());
    };
    this.#turn = start().catch((error) => this.#lose(error));
  }

  /** Aborts when the connection has ended, and with it all its locks. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    const result = this.#turn.then(async () => {
      try {
        this.lost.throwIfAborted();
        return (await this.#client.query(text, values)).rows;
      } catch (error) {
        throw this.#lose(error as Error);
      }
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  async lockKey(): Promise<LivenessKey> {
    const key = randomBytes(8).readBigInt64BE();
    await this.query("select pg_advisory_lock($1)", [key]);
    // If unlocking fails, the lock has gone with the session.
    const unlock = () => void this.query("select pg_advisory_unlock($1)", [key]).catch(() => {});
    return { key, [Symbol.dispose]: unlock };
  }

  close(): void {
    this.#lose(new Error("it was closed"));
  }

  #lose(cause: Error & { code?: string }): Error {
    if (!this.lost.aborted) {
      const message = `The connection that holds the locks in the control database failed: ${cause.message || cause.code}`;
      clearInterval(this.#heartbeat);
      disconnect(this.#client);
      // PostgreSQL's connection_failure, so that callers take it for the outage that it is.
      this.#lost.abort(Object.assign(new Error(message), { code: "08006" }));
    }
    return this.lost.reason;
  }
}

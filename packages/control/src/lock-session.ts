import { setMaxListeners } from "node:events";
import { socketOf } from "@reshard/postgres";
import { connectionConfig, QuietClient } from "./database.ts";

/** The server ends the session of a process that is frozen or cut off. A statement's own timeout is shorter. */
const IDLE_SESSION_TIMEOUT = "20s";
const HEARTBEAT_MS = 1000;
const CLOSE_UNUSED_MS = 5000;

interface Lock {
  key: string;
  /** Shown to other processes by a second, shared lock on the key's hash and this number. */
  label: number;
  shared: boolean;
}

interface Holder {
  key: string;
  pid: number;
  label: number | null;
  address: string | null;
}

const HOLDERS = `
  with granted as (
    select * from pg_locks where locktype = 'advisory' and granted
      and database = (select oid from pg_database where datname = current_database()))
  select key, held.pid, label.objid::integer as label, host(client_addr) as address
  from unnest($1::text[]) key
  join granted held on held.objsubid = 1
    and (held.classid::bigint << 32 | held.objid::bigint) = hashtextextended(key, 0)
  left join granted label on label.objsubid = 2 and label.pid = held.pid and label.classid = hashtext(key)::oid
  left join pg_stat_activity a on a.pid = held.pid`;

/** The connection behind a process's locks. No statement on it waits, and any that fails ends it. */
export class LockSession {
  readonly #client: QuietClient;
  readonly #lost = new AbortController();
  readonly #heartbeat = setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
  #turn: Promise<unknown>;
  /** The locks that are held and the statements that are queued. */
  #uses = 0;
  #usedAt = performance.now();

  constructor(url: string) {
    const config = connectionConfig(url, "locks");
    this.#client = new QuietClient(config);
    this.#client.on("error", (error) => this.#lose(error));
    setMaxListeners(0, this.lost);
    this.#turn = this.#client
      .connect()
      .then(() => this.#client.query(`set idle_session_timeout = '${IDLE_SESSION_TIMEOUT}'`))
      .catch((error) => this.#lose(error));
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  async tryLock({ key, label, shared }: Lock): Promise<boolean> {
    const granted = await this.#query(
      `select pg_advisory_lock_shared(hashtext($1), $2)
       where pg_try_advisory_lock${shared ? "_shared" : ""}(hashtextextended($1, 0))`,
      [key, label],
    );
    this.#uses += granted.length;
    return granted.length > 0;
  }

  /** If it fails, the lock has gone with the session. */
  async unlock({ key, label, shared }: Lock): Promise<void> {
    this.#uses--;
    await this.#query(
      `select pg_advisory_unlock${shared ? "_shared" : ""}(hashtextextended($1, 0)),
              pg_advisory_unlock_shared(hashtext($1), $2)`,
      [key, label],
    ).catch(() => {});
  }

  holders(keys: string[]): Promise<Holder[]> {
    return this.#query(HOLDERS, [keys]);
  }

  close(): void {
    this.#lose(new Error("it was closed"));
  }

  #beat(): void {
    if (this.#uses > 0) this.#query("select", []).catch(() => {});
    else if (performance.now() - this.#usedAt > CLOSE_UNUSED_MS) this.close();
  }

  #query<Row>(text: string, values: unknown[]): Promise<Row[]> {
    this.#uses++;
    const result = this.#turn.then(async () => {
      try {
        this.lost.throwIfAborted();
        return (await this.#client.query(text, values)).rows;
      } catch (error) {
        throw this.#lose(error as Error);
      } finally {
        this.#uses--;
        this.#usedAt = performance.now();
      }
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  #lose(cause: Error & { code?: string }): Error {
    if (!this.lost.aborted) {
      const message = `The connection that holds the locks in the control database failed: ${cause.message || cause.code}`;
      // PostgreSQL's connection_failure, so that callers take it for the outage that it is.
      this.#lost.abort(Object.assign(new Error(message), { code: "08006" }));
      clearInterval(this.#heartbeat);
      this.#client.end().catch(() => {});
      // A half-open socket would never finish closing.
      setTimeout(() => socketOf(this.#client).destroy(), 1000).unref();
    }
    return this.lost.reason;
  }
}

import { backendPid, onMessages } from "@reshard/postgres/driver";
import pDefer, { type DeferredPromise } from "p-defer";
import pg from "pg";
import type { Connection } from "../core/dispatcher.ts";
import { Prepared } from "./prepared.ts";

const IN_FAILED_TRANSACTION = "25P02";

/**
 * A connection, watched at the protocol level: what the server said must be known even
 * if the application catches the error, wraps it, or reads through a cursor.
 */
export class Session implements Connection {
  readonly client: pg.PoolClient;
  /** Why the connection cannot be used again. */
  broken: Error | undefined;
  /** The SQL error that aborted the transaction, unless a savepoint has undone it. */
  failure: pg.DatabaseError | undefined;
  /** Whether the server has answered a COMMIT. */
  committed = false;
  /** The node that the shard is on its way to, as `reshard.enter` returned it. */
  destination: string | undefined;
  /**
   * `shared` if a pooler is in between, which gives its clients a made-up process id and may serve each transaction
   * from another backend. `prepared` is a direct connection on which `reshard.enter` has been prepared.
   */
  link: "unknown" | "shared" | "direct" | "prepared" = "unknown";
  readonly prepared: Prepared;
  /** How many statements of this try the server has bound. */
  bound = 0;
  #status = "I";
  #entered = false;
  #ready: DeferredPromise<void> | undefined;

  readonly #listeners = {
    errorMessage: (error: pg.DatabaseError) => {
      if (error.code !== IN_FAILED_TRANSACTION) this.failure = error;
      this.#ready ??= pDefer();
    },
    // A try's first row is always the answer to `enter`, whose result is its last field.
    dataRow: ({ fields }: { fields: (string | null)[] }) => {
      if (this.#entered) return;
      this.#entered = true;
      this.destination = fields.at(-1) ?? undefined;
      if (this.link === "unknown")
        this.link = fields[0] === String(backendPid(this.client)) ? "direct" : "shared";
    },
    bindComplete: () => {
      this.bound++;
    },
    commandComplete: ({ text }: { text: string }) => {
      if (text === "COMMIT") this.committed = true;
    },
    readyForQuery: ({ status }: { status: string }) => {
      this.#status = status;
      if (status === "T") this.failure = undefined;
      this.#ready?.resolve();
      this.#ready = undefined;
    },
  };

  static readonly #known = new WeakMap<pg.PoolClient, Session>();

  /** The session of a client that has just been checked out. */
  static of(client: pg.PoolClient): Session {
    let session = Session.#known.get(client);
    if (!session) {
      session = new Session(client);
      Session.#known.set(client, session);
    }
    session.failure = session.destination = undefined;
    session.committed = session.#entered = false;
    session.bound = 0;
    return session;
  }

  private constructor(client: pg.PoolClient) {
    this.client = client;
    this.prepared = new Prepared(client);
    // The pool listens only while a client is idle, and an unheard 'error' ends the process.
    client.on("error", this.discard);
    onMessages(client, this.#listeners);
  }

  get inTransaction(): boolean {
    return this.#status !== "I";
  }

  readonly discard = (why: Error): void => {
    this.broken ??= why;
    this.#ready?.resolve();
  };

  /**
   * Whether the server rejected a request and lived on, which proves that it did not commit. A FATAL
   * can follow a commit, and its severity is localized, so the proof is the ReadyForQuery after it.
   */
  async rejected(error: unknown): Promise<boolean> {
    await this.untilReady();
    return error instanceof pg.DatabaseError && !this.broken;
  }

  /** pg reports an SQL error before the server has said whether the session goes on. */
  async untilReady(): Promise<void> {
    if (!this.broken) await this.#ready?.promise;
  }

  release(): void {
    this.client.release(this.broken ?? this.inTransaction);
  }
}

import { configOf, isDriverLoginError, locationOf } from "@reshard/postgres/driver";
import { isLoginRefused, sqlState } from "@reshard/postgres/errors";
import { ReshardError } from "@reshard/shardmap";
import pg from "pg";
import type { Connections } from "../core/dispatcher.ts";
import type { Target } from "../core/locator.ts";
import type { Node } from "../core/options.ts";
import { type Deadline, Retry } from "../core/retry.ts";
import { enterSql } from "./enter.ts";
import { Session } from "./session.ts";

export type PoolSettings = pg.PoolConfig | ((node: Node) => pg.PoolConfig);

/** Well within pg's default idle timeout. */
const WARM_EVERY_MS = 3000;
const WARM_ROUNDS = 4;

/** One bounded pool for each node, made on first use. */
export class Pools implements Connections<Session> {
  readonly #connection: PoolSettings | undefined;
  readonly #deadlineMs: number;
  readonly #report: (error: Error) => void;
  // By address too: calls that wait in a pool are never served once it ends, so when a node's
  // address changes, its old pool is left to drain by idle timeout.
  readonly #pools = new Map<string, pg.Pool>();
  readonly #warmedAt = new Map<string, number>();

  constructor(connection: PoolSettings | undefined, deadlineMs: number, report: (error: Error) => void) {
    this.#connection = connection;
    this.#deadlineMs = deadlineMs;
    this.#report = report;
  }

  async checkOut(node: Node, deadline: Deadline): Promise<Session> {
    const pool = this.#poolOf(node);
    const isAtHand = pool.idleCount > pool.waitingCount;
    // In the callback, so that the client is never without an error listener.
    const connecting = new Promise<Session>((resolve, reject) =>
      pool.connect((error, client) => (client ? resolve(Session.of(client)) : reject(error))),
    );
    try {
      return await (isAtHand ? connecting : deadline.within(connecting, "a connection"));
    } catch (error) {
      connecting.then(
        (late) => late.release(),
        () => {},
      );
      // At login, class 42 also means that the connection's `options` name a setting that does not exist.
      const isFatal =
        isLoginRefused(error) || sqlState(error)?.startsWith("42") || isDriverLoginError(error as Error);
      throw isFatal ? error : new Retry(error as Error);
    }
  }

  /** Each new connection also enters the shard once, so that its backend has compiled the function. Errors are ignored. */
  warm(node: Node, like: Node, target: Target): void {
    if (performance.now() - (this.#warmedAt.get(node.name) ?? Number.NEGATIVE_INFINITY) < WARM_EVERY_MS)
      return;
    this.#warmedAt.set(node.name, performance.now());
    const warmAll = async () => {
      const enter = pg.escapeLiteral(enterSql(target, { writer: false }));
      const rehearsal = `DO ${pg.escapeLiteral(`BEGIN EXECUTE ${enter}; EXCEPTION WHEN OTHERS THEN END`)}`;
      const pool = this.#poolOf(node);
      const count = this.#poolOf(like).totalCount - (pool.totalCount - pool.idleCount);
      // Many logins at once would hold up the application's own statements, so each round needs only a few more.
      const step = Math.ceil(count / WARM_ROUNDS);
      for (let length = 0; length < count; ) {
        length = Math.min(Math.max(length, pool.idleCount) + step, count);
        await Promise.all(Array.from({ length }, () => pool.query(rehearsal)));
      }
    };
    warmAll().catch(() => {});
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.end()));
  }

  #poolOf(node: Node): pg.Pool {
    const id = `${node.name}\0${node.address}`;
    const existing = this.#pools.get(id);
    if (existing) return existing;

    const given = typeof this.#connection === "function" ? this.#connection(node) : this.#connection;
    // pg lets a connectionString override every other field, so a shared one would send all shards to one server.
    if (given?.connectionString && given === this.#connection) {
      throw new ReshardError(
        "invalid-options",
        "connection.connectionString would replace the address of every node",
        "Give user and password as fields, or make `connection` a function of the node.",
      );
    }
    const pool = new pg.Pool({
      fallback_application_name: "reshard-router",
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      connectionTimeoutMillis: this.#deadlineMs,
      // Whoever gives `ssl` or a URL of their own gets pg's handling of TLS.
      ...(given?.ssl !== undefined || given?.connectionString ? locationOf : configOf)(node.address),
      ...given,
    });
    pool.on("error", (error) => {
      // The pool attaches the client, whose settings must not reach a log.
      Reflect.deleteProperty(error, "client");
      this.#report(error);
    });
    this.#pools.set(id, pool);
    return pool;
  }
}

import { ReshardError, type ShardKey, type ShardMap, schemaOf } from "@reshard/shardmap";
import pg from "pg";
import { Deadline } from "./deadline.ts";
import { Directory } from "./directory.ts";
import { fetchFirstMap } from "./fetch-map.ts";
import { Follower } from "./follower.ts";
import { checkOptions, type Node, type RouterOptions } from "./options.ts";
import { Pools } from "./pools.ts";
import { queryAttempt, type Statement } from "./query.ts";
import { Retry, refusalOf } from "./retry.ts";
import { enterSql, subjectOf, type Target } from "./target.ts";
import { type Attempt, type TransactionOptions, transactionAttempt } from "./transaction.ts";

type Destination = Target & { epoch: number };

/** Resolves once the router has a map. It connects to a node when a call first needs it. */
export async function createRouter(options: RouterOptions): Promise<Router> {
  checkOptions(options);
  const deadlineMs = options.deadlineMs ?? 10_000;
  return new Router(options, deadlineMs, await fetchFirstMap(options, deadlineMs));
}

export class Router implements AsyncDisposable {
  readonly #keyspace: string;
  readonly #deadlineMs: number;
  readonly #directory: Directory;
  readonly #follower: Follower;
  readonly #pools: Pools;
  readonly #calls = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;

  constructor(options: RouterOptions, deadlineMs: number, map: ShardMap) {
    // Deferred, so that a listener that throws cannot stop the follower.
    const report = (error: Error) => queueMicrotask(() => options.onError?.(error));
    this.#keyspace = options.keyspace;
    this.#deadlineMs = deadlineMs;
    this.#directory = new Directory(map);
    this.#follower = new Follower(options, this.#directory, report);
    this.#pools = new Pools(options.connection, deadlineMs, report);
  }

  /** Runs `use` in a transaction on the key's shard. It may run more than once, but commits at most once. */
  async transaction<T>(
    key: ShardKey,
    use: (client: pg.ClientBase) => T,
    options?: TransactionOptions,
  ): Promise<Awaited<T>> {
    return await this.#call(() => this.#onShard(key), transactionAttempt(use, options));
  }

  /** Runs `use` in a transaction on the home node of a `rows` keyspace, where its reference tables are written. */
  async homeTransaction<T>(
    use: (client: pg.ClientBase) => T,
    options?: TransactionOptions,
  ): Promise<Awaited<T>> {
    return await this.#call(() => this.#atHome(), transactionAttempt(use, options));
  }

  /** Runs one statement on the key's shard, in a transaction of its own. */
  async query<Row extends pg.QueryResultRow = pg.QueryResult["rows"][number]>(
    key: ShardKey,
    sql: string | Statement,
    values?: unknown[],
  ): Promise<pg.QueryResult<Row>> {
    return await this.#call(() => this.#onShard(key), queryAttempt(sql, values));
  }

  /** Where a call for this key would go now. */
  route(key: ShardKey): { shard: number; node: string; version: number } {
    const { id, node } = this.#directory.locate(key);
    return { shard: id, node, version: this.#directory.version };
  }

  /** The map as the router knows it. It holds no credentials, and can be saved as a `fallbackMap`. */
  map(): ShardMap {
    return this.#directory.snapshot();
  }

  /** Refuses new calls, lets the running ones finish, and closes every connection. */
  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#calls).then(async () => {
      await Promise.all([this.#follower.close(), this.#pools.close()]);
    });
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #onShard(key: ShardKey): Destination {
    const { id, node, epoch } = this.#directory.locate(key);
    const { layout } = this.#directory;
    const schema = layout.kind === "schemas" ? schemaOf(layout, id) : null;
    return { keyspace: this.#keyspace, shard: id, schema, node, epoch };
  }

  #atHome(): Destination {
    const { layout } = this.#directory;
    if (layout.kind === "rows" && layout.home) {
      return { keyspace: this.#keyspace, shard: null, schema: null, node: layout.home, epoch: 0 };
    }
    const hint = "Only a keyspace of the rows layout has one. Use transaction with a key.";
    throw new ReshardError("no-home", `Keyspace ${this.#keyspace} has no home node`, hint);
  }

  async #call<T>(locate: () => Destination, attempt: Attempt<T>): Promise<T> {
    if (this.#closing)
      throw new ReshardError("router-closed", "The router is closed", "Create a new router.");
    const call = this.#retrying(locate, attempt);
    this.#calls.add(call);
    try {
      return await call;
    } finally {
      this.#calls.delete(call);
    }
  }

  async #retrying<T>(locate: () => Destination, attempt: Attempt<T>): Promise<T> {
    const deadline = new Deadline(this.#deadlineMs);
    let cause: Error | undefined;
    for (;;) {
      const target = locate();
      try {
        return await this.#tryOn(target, attempt, deadline);
      } catch (error) {
        if (!(error instanceof Retry)) throw error;
        // A last try that the deadline cut short says less than the one before it.
        if (!cause || deadline.left > 1) cause = error.cause;
        const refusal = refusalOf(error.cause);
        if (refusal?.owner && refusal.epoch && refusal.shard !== null)
          this.#directory.learn({ id: refusal.shard, node: refusal.owner, epoch: refusal.epoch });
      }
      if (locate().epoch === target.epoch) await deadline.backOff();
      if (deadline.left > 0) continue;
      throw new ReshardError(
        "deadline-exceeded",
        `Gave up on ${subjectOf(target)} at node ${target.node} after ${this.#deadlineMs} ms: ${cause.message || String(cause)}`,
        "Nothing was committed, so the call can be made again. Check the node, and any move of this shard.",
        { cause },
      );
    }
  }

  async #tryOn<T>(target: Target, attempt: Attempt<T>, deadline: Deadline): Promise<T> {
    const name = target.node;
    if (!this.#directory.addressOf(name))
      await deadline.within(this.#follower.refresh(), "the map").catch(() => {});
    const address = this.#directory.addressOf(name);
    if (!address) throw new Retry(new Error(`No map so far has the address of node ${name}`));

    const session = await this.#pools.checkOut({ name, address }, deadline);
    try {
      return await attempt(session, target, deadline);
    } finally {
      session.release();
      if (session.destination) this.#connectAhead({ name, address }, session.destination, target);
    }
  }

  /** Connections that had to be made at the cutover would be most of the pause. */
  #connectAhead(owner: Node, name: string, target: Target): void {
    const address = this.#directory.addressOf(name);
    if (!address || this.#closing) return;
    const rehearsal = () =>
      `DO ${pg.escapeLiteral(`BEGIN EXECUTE ${pg.escapeLiteral(enterSql(target, { writer: false }))}; EXCEPTION WHEN OTHERS THEN END`)}`;
    this.#pools.warm({ name, address }, owner, rehearsal);
  }
}

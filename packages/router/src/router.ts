import { randomInt } from "node:crypto";
import { keyTypesOf, type ShardKey, type ShardMap, saltedKeys, shardOfId } from "@reshard/shardmap";
import type pg from "pg";
import { z } from "zod";
import { type PoolSettings, Pools } from "./client/pools.ts";
import { queryAttempt, type Statement } from "./client/query.ts";
import type { Session } from "./client/session.ts";
import { type TransactionOptions, transactionAttempt } from "./client/transaction.ts";
import { Dispatcher } from "./core/dispatcher.ts";
import { type Address, Locator, type ShardNumber } from "./core/locator.ts";
import { fetchFirstMap } from "./core/map-watcher.ts";
import { type CoreOptions, callback, coreOptionsSchema, parseOrRefuse } from "./core/options.ts";
import { Topology } from "./core/topology.ts";
import { type Division, divideAll, divideKeys } from "./scatter/divide.ts";
import { Gatherer } from "./scatter/gatherer.ts";
import { Scatter } from "./scatter/scatter.ts";
import { type ScatterOptions, sourceOf } from "./scatter/source.ts";

export interface RouterOptions extends CoreOptions {
  /** User, password, pool size and so on, merged over each node's address. */
  connection?: PoolSettings;
  /**
   * Whether `query` prepares SELECTs whose parameters are integers, uuids or booleans, on connections with no pooler
   * in between (true). "all" takes any parameters, and may misread them for 10 s after a column changes type.
   */
  prepare?: boolean | "all";
}

const optionsSchema = coreOptionsSchema.extend({
  connection: z.union([callback, z.looseObject({})]).optional(),
  prepare: z.literal([true, false, "all"]).optional(),
});

type AnyRow = pg.QueryResult["rows"][number];

/** Resolves once the router has a map. It connects to a node when a call first needs it. */
export async function createRouter(options: RouterOptions): Promise<Router> {
  parseOrRefuse(optionsSchema, options, "invalid-options", "Correct the options given to createRouter.");
  const deadlineMs = options.deadlineMs ?? 10_000;
  return new Router(options, deadlineMs, await fetchFirstMap(options, deadlineMs));
}

export class Router implements AsyncDisposable {
  readonly deadlineMs: number;
  readonly #prepare: boolean | "all";
  readonly #topology: Topology;
  readonly #locator: Locator;
  readonly #dispatcher: Dispatcher<Session>;

  constructor(options: RouterOptions, deadlineMs: number, map: ShardMap) {
    this.deadlineMs = deadlineMs;
    this.#prepare = options.prepare ?? true;
    this.#topology = new Topology(map);
    this.#locator = new Locator(this.#topology, options.shardOf);
    this.#dispatcher = new Dispatcher(
      options,
      deadlineMs,
      this.#topology,
      (onError) => new Pools(options.connection, deadlineMs, onError),
    );
  }

  /** Runs `use` in a transaction on the key's shard. It may run more than once, but commits at most once. */
  transaction<T>(
    key: Address,
    use: (client: pg.ClientBase) => T,
    options?: TransactionOptions,
  ): Promise<Awaited<T>> {
    return this.#dispatcher.call("transaction", () =>
      this.#dispatcher.retrying(this.#locator.follow(key), transactionAttempt(use, options)),
    );
  }

  /** Runs `use` in a transaction on the home node of a `rows` keyspace, where its reference tables are written. */
  homeTransaction<T>(use: (client: pg.ClientBase) => T, options?: TransactionOptions): Promise<Awaited<T>> {
    return this.#dispatcher.call("transaction", () =>
      this.#dispatcher.retrying(() => this.#locator.atHome(), transactionAttempt(use, options)),
    );
  }

  /** Runs one statement on the key's shard, in a transaction of its own. */
  query<Row extends pg.QueryResultRow = AnyRow>(
    key: Address,
    sql: string | Statement,
    values?: unknown[],
  ): Promise<pg.QueryResult<Row>> {
    return this.#dispatcher.call("query", () =>
      this.#dispatcher.retrying(this.#locator.follow(key), queryAttempt(sql, values, this.#prepare)),
    );
  }

  /** The rows that a SELECT gives on all shards together. Nothing runs until they are asked for. */
  scatter<Row extends pg.QueryResultRow = AnyRow>(
    sql: string,
    values?: unknown[],
    options?: ScatterOptions,
  ): Scatter<Row> {
    const source = sourceOf(sql, values, options);
    return this.#scatter(divideAll(this.#topology, source), source.concurrency);
  }

  /** The same for some keys only, with their sub-keys. `$1` is an array of those on one node, and `values` follow it. */
  scatterKeys<Row extends pg.QueryResultRow = AnyRow>(
    keys: readonly ShardKey[],
    sql: string,
    values?: unknown[],
    options?: Pick<ScatterOptions, "concurrency">,
  ): Scatter<Row> {
    const source = sourceOf(sql, values, options);
    return this.#scatter(divideKeys(this.#topology, this.#locator, keys, source), source.concurrency);
  }

  /** The key to write a new row under: one of its sub-keys at random if it is salted, and else itself. */
  keyForWrite(key: ShardKey): ShardKey {
    const { routing, layout } = this.#topology.map;
    const keys = saltedKeys(routing, key, keyTypesOf(layout));
    return keys.length > 1 ? (keys[randomInt(1, keys.length)] as ShardKey) : key;
  }

  /** The shard inside an ID, to pass in place of a key. `madeUnder` is the generation of the rule that made such IDs. */
  shardOfId(id: bigint | string, madeUnder = 1): ShardNumber {
    return { shard: shardOfId(this.#topology.map, id, madeUnder), generation: madeUnder };
  }

  /** Where a call for this key would go now. */
  route(key: ShardKey): { shard: number; node: string; version: number } {
    const { shard, node } = this.#locator.onShard(this.#locator.shardOf(key));
    return { shard, node, version: this.#topology.map.version };
  }

  /** The map as the router knows it. It holds no credentials, and can be saved as a `fallbackMap`. */
  map(): ShardMap {
    return this.#topology.snapshot();
  }

  /** Refuses new calls, lets the running ones finish, and closes every connection. */
  close(): Promise<void> {
    return this.#dispatcher.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #scatter<Row extends pg.QueryResultRow>(division: Division, concurrency: number): Scatter<Row> {
    return new Scatter(new Gatherer(this.#dispatcher, this.#locator, division, concurrency));
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError, type ShardKey, uuidv7 } from "@reshard/shardmap";
import pMap from "p-map";
import type pg from "pg";
import { z } from "zod";
import { targetOf } from "../client/lend.ts";
import { callback } from "../core/options.ts";
import type { Router } from "../router.ts";
import {
  parseOptions,
  Store,
  type StoredKey,
  storedKey,
  type TableOptions,
  type TableSqlOptions,
  tableName,
  tableSql,
} from "./store.ts";

export interface Message {
  id: string;
  from: StoredKey;
  to: StoredKey;
  topic: string;
  payload: pg.QueryResultRow[string];
}

/** For each topic, the work to do in a transaction on the message's `to`. It may run more than once, and commits once. */
export type Handlers = Record<string, (client: pg.ClientBase, message: Message) => unknown>;

export interface DeliverOptions {
  /** How many messages to read at a time (100), and to deliver at once (4). */
  limit?: number;
  concurrency?: number;
  /** Told of a delivery that failed, and will be tried again. */
  onError?(error: unknown, message?: Message): void;
}

const deliverSchema = z.strictObject({
  limit: z.int().min(1).default(100),
  concurrency: z.int().min(1).default(4),
  onError: callback.optional(),
});

/** Messages are on the shard of their sender, and receipts on the shard of their receiver. */
export function outboxTablesSql(options: TableSqlOptions = {}): string {
  const shared = "id uuid not null, made_at timestamptz not null default now()";
  const message = `${shared}, receiver text not null, topic text not null, payload json not null,
  due_at timestamptz not null default now(), failures integer not null default 0, last_error text`;
  return `${tableSql("outbox_messages", message, "id", options)}create index on ${tableName("outbox_messages", options)} (due_at);
${tableSql("outbox_receipts", `${shared}, sender text not null`, "id", options)}`;
}

/**
 * Work that spans two shards. A message commits with its sender's rows, and a receipt with its receiver's, so a relay
 * that dies before it has deleted the message, or races another, delivers it again to no effect.
 */
export class Outbox {
  readonly #router: Router;
  readonly #store: Store;
  readonly #messages: string;
  readonly #receipts: string;

  constructor(router: Router, options: TableOptions = {}) {
    this.#router = router;
    this.#store = new Store(router);
    this.#messages = tableName("outbox_messages", options);
    this.#receipts = tableName("outbox_receipts", options);
  }

  /** Adds a message, in a transaction on `from`, and gives its id. */
  async send(
    client: pg.ClientBase,
    { from, to, topic, payload = null }: { from: ShardKey; to: ShardKey; topic: string; payload?: unknown },
  ): Promise<string> {
    if (typeof topic !== "string" || topic === "")
      throw new ReshardError(
        "invalid-value",
        "A message needs a topic",
        "Name the handler that is to get it.",
      );
    // A key that routes nowhere must fail the sender, and not the relay for ever after.
    this.#router.route(to);
    // No fence sees keys in a schema, and a relay would look for the message in the sender's and never delete it.
    const target = targetOf(client);
    if (target?.schema && target.shard !== this.#router.route(from).shard) {
      const message = `The message's sender is not on shard ${target.shard}, where the transaction is`;
      throw new ReshardError("wrong-shard", message, "Give the transaction's own key as `from`.");
    }
    const id = uuidv7();
    const { columns, values } = this.#store;
    await client.query(
      `insert into ${this.#messages} (${columns}, id, receiver, topic, payload) values (${values}, $2, $3, $4, $5)`,
      [this.#store.parts(from), id, JSON.stringify(this.#store.parts(to)), topic, JSON.stringify(payload)],
    );
    return id;
  }

  /** Delivers one batch of the messages that are due and have a handler. */
  async deliver(
    handlers: Handlers,
    options: DeliverOptions = {},
  ): Promise<{ delivered: number; failed: number }> {
    const { limit, concurrency } = parseOptions(deliverSchema, options);
    const topics = Object.keys(parseOptions(z.record(z.string(), callback), handlers));
    const due = await this.#store
      .scatter<Record<"id" | "receiver" | "topic" | "payload", string>>(
        "id::text, receiver, topic, payload::text, due_at",
        `${this.#messages} where due_at <= now() and topic = any($1)`,
        [topics],
      )
      .rows({ orderBy: ["due_at", "id"], limit });
    let failed = 0;
    const deliverOne = async ({ id, key, receiver, topic, payload }: (typeof due)[number]) => {
      const message = {
        id,
        from: storedKey(key),
        to: storedKey(receiver),
        topic,
        payload: JSON.parse(payload),
      };
      try {
        await this.#deliverOnce(message, handlers[topic] as Handlers[string]);
      } catch (error) {
        failed++;
        // If the sender's node is away too, the message is simply still due.
        await this.#postpone(message, error).catch(() => {});
        options.onError?.(error, message);
      }
    };
    await pMap(due, deliverOne, { concurrency, stopOnError: false });
    return { delivered: due.length - failed, failed };
  }

  /** Delivers until `signal` aborts or the router closes. Any number of relays may run. */
  async relay(
    handlers: Handlers,
    {
      signal,
      intervalMs = 500,
      ...options
    }: DeliverOptions & { signal?: AbortSignal; intervalMs?: number } = {},
  ): Promise<void> {
    parseOptions(z.object({ intervalMs: z.number().min(1).max(86_400_000) }), { intervalMs });
    while (!signal?.aborted) {
      try {
        if ((await this.deliver(handlers, options)).delivered > 0) continue;
      } catch (error) {
        const { code } = error as ReshardError;
        if (code === "router-closed") return;
        // With nobody to tell, only a node that is away is worth waiting for.
        if (code === "invalid-options" || (!options.onError && code !== "deadline-exceeded")) throw error;
        options.onError?.(error);
      }
      await sleep(intervalMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Deletes old receipts whose message is gone. The age must be more than any relay could stall for with a batch in hand. */
  async sweep({ olderThanMs = 7 * 86_400_000 } = {}): Promise<void> {
    for await (const { key, id, sender } of this.#store.olderThan<{ id: string; sender: string }>(
      olderThanMs,
      this.#receipts,
      "id, sender",
    )) {
      const isGone = await this.#on(storedKey(sender), `select from ${this.#messages}`, id).then(
        ({ rowCount }) => rowCount === 0,
        async (error) =>
          (await this.#store.hasLeft(error, this.#messages, "id", id)) || Promise.reject(error),
      );
      if (isGone) await this.#on(storedKey(key), `delete from ${this.#receipts}`, id);
    }
  }

  async #deliverOnce(message: Message, handle: Handlers[string]): Promise<void> {
    const { id, from, to } = message;
    const { columns, values } = this.#store;
    const receipt = `insert into ${this.#receipts} (${columns}, id, sender) values (${values}, $2, $3) on conflict do nothing`;
    await this.#router.transaction(to, async (client) => {
      const { rowCount } = await client.query(receipt, [
        this.#store.parts(to),
        id,
        JSON.stringify(this.#store.parts(from)),
      ]);
      if (rowCount === 1) await handle(client, structuredClone(message));
    });
    await this.#on(from, `delete from ${this.#messages}`, id);
  }

  /** Waits a second, and twice as long after each failure, up to about an hour. */
  async #postpone({ from, id }: Message, error: unknown): Promise<void> {
    const update = `update ${this.#messages} set failures = failures + 1, last_error = $3,
      due_at = now() + 2 ^ least(failures, 12) * interval '1 s'`;
    await this.#on(from, update, id, String(error).replaceAll("\0", "").slice(0, 1000));
  }

  #on(key: ShardKey, sql: string, id: string, ...more: unknown[]): Promise<pg.QueryResult> {
    return this.#router.query(key, `${sql} where ${this.#store.isKey} and id = $2`, [
      this.#store.parts(key),
      id,
      ...more,
    ]);
  }
}

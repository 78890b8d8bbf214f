import { randomUUID } from "node:crypto";
import { ReshardError, type ShardKey } from "@reshard/shardmap";
import type pg from "pg";
import type { TransactionOptions } from "../client/transaction.ts";
import { Deadline } from "../core/retry.ts";
import type { Router } from "../router.ts";
import { allIndexed, type Indexed, indexed, keyOfDigest, type LookupValues } from "./lookup-tables.ts";
import { READ_COMMITTED, Store, type StoredKey, storedKey, type TableOptions, tableName } from "./store.ts";

export interface LookupOptions extends TableOptions {
  /** For a rule that does not take every key: the key under which a value's entry is kept. It must never change. */
  keyOf?(digest: string): ShardKey;
}

interface Entry {
  digest: string;
  token: string;
  owner: string;
}

/** Another claim, or a sweep, took this one for abandoned. */
class Revoked extends Error {}

/**
 * Finds a key by a value that is unique across shards. A value is held when its entry names a claim that is marked
 * held, and that mark commits with the application's own rows. An entry gives way only once its claim is deleted, which
 * a held one never is by others. So a process may die after any step, and no two transactions are ever open at once.
 */
export class Lookup {
  readonly #router: Router;
  readonly #store: Store;
  readonly #entries: string;
  readonly #claims: string;
  readonly #keyOf: (digest: string) => ShardKey;

  constructor(router: Router, options: LookupOptions = {}) {
    this.#router = router;
    this.#store = new Store(router);
    this.#entries = tableName("lookup_entries", options);
    this.#claims = tableName("lookup_claims", options);
    this.#keyOf = options.keyOf ?? ((digest) => keyOfDigest(digest, this.#store.types));
  }

  /** Runs `use` in a transaction on `key`, which holds the values if and only if that commits. */
  async claim<T>(
    key: ShardKey,
    values: LookupValues,
    use: (client: pg.ClientBase) => T,
    options?: TransactionOptions,
  ): Promise<Awaited<T>> {
    const wanted = allIndexed(values);
    const { columns, values: own, isKey } = this.#store;
    const deadline = new Deadline(this.#router.deadlineMs);
    for (; deadline.left > 0; await deadline.backOff()) {
      const token = randomUUID();
      const given = [this.#store.parts(key), wanted.map(({ digest }) => digest), token];
      await this.#router.query(
        key,
        `insert into ${this.#claims} (${columns}, digest, token) select ${own}, unnest($2::text[]), $3`,
        given,
      );
      const owner = JSON.stringify(given[0]);
      try {
        for (const value of wanted) await this.#enter(value, token, owner);
        const hold = `update ${this.#claims} set held = true where ${isKey} and digest = any($2) and token = $3`;
        const holdAndUse = async (client: pg.ClientBase) => {
          if ((await client.query(hold, given)).rowCount !== wanted.length) throw new Revoked();
          return await use(client);
        };
        return await this.#router.transaction(key, holdAndUse, options);
      } catch (error) {
        // Only tidiness: whatever is left behind gives way to the next claim. A node that is down is not waited for again.
        if ((error as ReshardError)?.code !== "deadline-exceeded")
          await Promise.allSettled(wanted.map(({ digest }) => this.#clear({ digest, token, owner })));
        if (!(error instanceof Revoked)) throw error;
      }
    }
    const hint = "Nothing was committed, so the call can be made again.";
    throw new ReshardError("deadline-exceeded", "Other claims of the same value kept coming between", hint);
  }

  /** Gives values up, in a transaction on the key that holds them. */
  async release(client: pg.ClientBase, key: ShardKey, values: LookupValues): Promise<void> {
    const digests = allIndexed(values).map(({ digest }) => digest);
    const sql = `delete from ${this.#claims} where ${this.#store.isKey} and digest = any($2) and held`;
    await client.query(sql, [this.#store.parts(key), digests]);
  }

  /** The key that holds a value. */
  async find(index: string, value: string): Promise<StoredKey | undefined> {
    const entry = await this.#entryOf(indexed(index, value).digest);
    return entry && (await this.#isHeld(entry)) ? storedKey(entry.owner) : undefined;
  }

  /** Deletes what released values and dead processes have left. It is safe at any time, and never needed for a right answer. */
  async sweep({ olderThanMs = 3_600_000 } = {}): Promise<void> {
    const pending = `(select * from ${this.#claims} where not held) pending`;
    for await (const claim of this.#store.olderThan<Entry>(
      olderThanMs,
      pending,
      "digest || token as id, digest, token::text",
    ))
      await this.#clear({ ...claim, owner: claim.key });
    for await (const entry of this.#store.olderThan<Entry>(
      olderThanMs,
      this.#entries,
      "digest as id, digest, token::text, owner",
    ))
      if (!(await this.#isHeld(entry))) await this.#clear(entry);
  }

  async #enter({ index, digest }: Indexed, token: string, owner: string): Promise<void> {
    const { columns, values } = this.#store;
    const insert = `insert into ${this.#entries} (${columns}, digest, token, owner) values (${values}, $2, $3, $4) on conflict do nothing`;
    const tryInsert = async () =>
      (await this.#on(this.#keyOf(digest), insert, digest, token, owner)).rowCount === 1;
    if (await tryInsert()) return;
    const rival = await this.#entryOf(digest);
    if (rival && !(await this.#clear(rival))) {
      const error = new ReshardError("value-taken", `This ${index} is already taken`);
      throw Object.assign(error, { index });
    }
    if (!(await tryInsert())) throw new Revoked();
  }

  /** Removes a claim and then its entry, unless it is held. The delete waits for a transaction that is about to hold it. */
  async #clear(entry: Entry): Promise<boolean> {
    const { digest, token } = entry;
    const key = storedKey(entry.owner);
    const match = `${this.#store.isKey} and digest = $2 and token = $3`;
    const values = [this.#store.parts(key), digest, token];
    const revoke = async (client: pg.ClientBase) => {
      await client.query(`delete from ${this.#claims} where ${match} and not held`, values);
      return (await client.query(`select from ${this.#claims} where ${match}`, values)).rowCount === 0;
    };
    const revoked = await this.#router
      .transaction(key, revoke, READ_COMMITTED)
      .catch(this.#ifLeft(token, true));
    if (!revoked) return false;
    await this.#on(this.#keyOf(digest), `delete from ${this.#entries} where ${match}`, digest, token);
    return true;
  }

  async #entryOf(digest: string): Promise<Entry | undefined> {
    const sql = `select digest, token::text, owner from ${this.#entries} where ${this.#store.isKey} and digest = $2`;
    return (await this.#on(this.#keyOf(digest), sql, digest)).rows[0];
  }

  #isHeld({ owner, digest, token }: Entry): Promise<boolean> {
    const sql = `select from ${this.#claims} where ${this.#store.isKey} and digest = $2 and token = $3 and held`;
    return this.#on(storedKey(owner), sql, digest, token).then(
      ({ rowCount }) => rowCount === 1,
      this.#ifLeft(token, false),
    );
  }

  /** An entry outlives a release, and so may name an owner that no longer has a shard. */
  #ifLeft(token: string, answer: boolean) {
    return async (error: unknown) =>
      (await this.#store.hasLeft(error, this.#claims, "token", token)) ? answer : Promise.reject(error);
  }

  #on(key: ShardKey, sql: string, ...values: unknown[]): Promise<pg.QueryResult> {
    return this.#router.query(key, sql, [this.#store.parts(key), ...values]);
  }
}

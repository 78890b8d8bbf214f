import { randomBytes } from "node:crypto";
import { driverError, socketOf } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import type { PgUpdateSetSource } from "drizzle-orm/pg-core";
import { connectionConfig, fromNow, inTransaction, notDurable, QuietClient, type Sql } from "./database.ts";
import { type LeanRow, leanColumns, moveChannel, notifyHolder, takeable } from "./move-rows.ts";
import { moves } from "./schema/moves.ts";

const leaseMs = 5000;
const renewEveryMs = 1000;

export type Changes = PgUpdateSetSource<typeof moves>;
type Update = (changes: Changes) => Promise<LeanRow>;

/** The connection behind a lease. Statements run in turn, so `row` only ever moves forward. */
export class LeaseSession {
  row: LeanRow;
  readonly listeners = new Set<() => void>();
  readonly #client: QuietClient;
  readonly #db: Sql;
  readonly #mine: SQL | undefined;
  readonly #lost = new AbortController();
  readonly #renewal = setInterval(() => this.#renew(), renewEveryMs);
  #expiry: NodeJS.Timeout | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #closed = false;

  static async take(url: string, id: string): Promise<LeaseSession | null> {
    const client = new QuietClient(connectionConfig(url, "lease"));
    const db = drizzle(client);
    const key = randomBytes(8).readBigInt64BE();
    let session: LeaseSession | null = null;
    try {
      await client.connect();
      await client.query(`listen ${moveChannel}; select pg_advisory_lock('${key}'::bigint)`);
      const askedAt = performance.now();
      const [row] = await db
        .update(moves)
        .set({
          attempt: sql`${moves.attempt} + 1`,
          state: sql`case ${moves.state} when 'queued' then 'running' else ${moves.state} end`,
          leaseKey: key,
          leaseUntil: fromNow(leaseMs),
        })
        .where(and(eq(moves.id, id), takeable))
        .returning(leanColumns);
      if (!row) return null;
      session = new LeaseSession(client, row, key, askedAt);
      // Tells a holder that was deposed, and reads whatever was announced before the session listened.
      session.#inTurn(() => notifyHolder(db, id)).catch(() => {});
      return session;
    } finally {
      if (!session) client.end().catch(() => {});
    }
  }

  private constructor(client: QuietClient, row: LeanRow, key: bigint, askedAt: number) {
    this.row = row;
    this.#client = client;
    this.#db = drizzle(client);
    this.#mine = and(eq(moves.id, row.id), eq(moves.attempt, row.attempt), eq(moves.leaseKey, key));
    client.on("error", (error) => this.#lose(`its control connection broke (${error.message})`));
    client.on("notification", ({ payload }) => payload === row.id && this.#renew());
    this.#expireFrom(askedAt);
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  write(changes: Changes, { durable = true } = {}): Promise<LeanRow> {
    return this.#inTurn(async () => this.#see(await this.#update(changes, durable ? undefined : notDurable)));
  }

  /** Runs `use` with the move's row locked, and only if the lease still holds. */
  transaction<T>(use: (tx: Sql, row: LeanRow, update: Update) => Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      let latest = this.row;
      const result = await inTransaction(this.#client, async (tx) => {
        latest = this.#stillMine(
          await tx.select(leanColumns).from(moves).where(this.#mine).for("no key update"),
        );
        return use(tx, latest, async (changes) => {
          latest = await this.#update(changes);
          return latest;
        });
      });
      // Closing now keeps a renewal that waits its turn from taking the ended lease for a lost one.
      if (latest.leaseKey === null) this.close();
      this.#see(latest);
      return result;
    });
  }

  /** Ending the session frees its advisory lock, which is all that a handover needs. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    clearInterval(this.#renewal);
    clearTimeout(this.#expiry);
    this.#client.end().catch(() => {});
    // A half-open socket would never finish closing.
    setTimeout(() => socketOf(this.#client).destroy(), 1000).unref();
  }

  async #update(changes: Changes, condition?: SQL): Promise<LeanRow> {
    return this.#stillMine(
      await this.#db.update(moves).set(changes).where(and(this.#mine, condition)).returning(leanColumns),
    );
  }

  #stillMine([row]: LeanRow[]): LeanRow {
    if (row) return row;
    throw this.#lose("another process or the operator took it over");
  }

  #see(row: LeanRow): LeanRow {
    this.row = row;
    for (const listener of [...this.listeners]) listener();
    return row;
  }

  #inTurn<T>(use: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(async () => {
      if (this.#closed) throw this.#lose("it has ended");
      try {
        return await use();
      } catch (error) {
        const cause = driverError(error);
        // SQLSTATE class 57 and the idle-in-transaction timeout come just before the server hangs up.
        if (/^(57P|25P03)/.test(cause.code ?? "")) this.#lose(cause.message);
        throw this.lost.aborted ? this.lost.reason : cause;
      }
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  #renew(): void {
    const askedAt = performance.now();
    this.write({ leaseUntil: fromNow(leaseMs) }, { durable: false }).then(
      () => this.#expireFrom(askedAt),
      () => {},
    );
  }

  /** Counted from the request, so this process gives up no later than the others see the lease lapse. */
  #expireFrom(askedAt: number): void {
    clearTimeout(this.#expiry);
    if (this.#closed) return;
    const left = Math.max(0, askedAt + leaseMs - performance.now());
    this.#expiry = setTimeout(() => this.#lose("it could not be renewed in time"), left);
  }

  #lose(why: string): ReshardError {
    if (this.lost.aborted) return this.lost.reason;
    const error = new ReshardError(
      "deposed",
      `Attempt ${this.row.attempt} no longer has the lease of move ${this.row.id}: ${why}`,
      "Nothing to do: the next attempt goes on with the move.",
    );
    if (!this.#closed) {
      this.close();
      this.#lost.abort(error);
    }
    return error;
  }
}

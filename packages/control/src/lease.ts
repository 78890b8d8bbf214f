import { addAbortListener } from "node:events";
import { disconnect, driverError, transientCause } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, type SQL, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import type { PgColumn, PgTable, PgUpdateSetSource, SelectedFieldsFlat } from "drizzle-orm/pg-core";
import type pg from "pg";
import { type Database, fromNow, inTransaction, notDurable, type Sql } from "./database.ts";
import { isAlive } from "./session.ts";

const LEASE_MS = 5000;
const RENEW_EVERY_MS = 1000;

/** Whether a row has a holder: one that is alive, and has renewed its lease in time. */
export const isHeld = (table: LeasedTable): SQL<boolean> =>
  sql`coalesce(${table.leaseUntil} > clock_timestamp() and ${isAlive(table.leaseKey)}, false)`;

export const noLease = { leaseKey: null, leaseUntil: null };

/** Work that is waiting for a runner, or that one has. */
export interface Pending {
  subject: string;
  held: boolean;
  /** How long until it may begin. */
  inMs: number;
}

type LeasedTable = PgTable & { leaseKey: PgColumn; leaseUntil: PgColumn };

/** A row that keeps a lease in its `lease()` columns. */
interface LeasedRow<Table, Row> {
  /** For messages, such as "move 3f2a…". */
  name: string;
  table: Table;
  /** Finds the row again, given what `take` returned. */
  where(taken: Row): SQL | undefined;
  /** Stores the lease in the row, unless that `isHeld` or is not to be worked on. */
  take(db: Sql, lease: { leaseKey: bigint; leaseUntil: SQL }): Promise<Row[]>;
  /** The columns of `Row` that every write reads again. */
  columns?: SelectedFieldsFlat;
  /** How long the lease lasts without a renewal, if not five seconds. */
  leaseMs?: number;
}

/**
 * The right to work on one row of the control database. It ends at once if its process dies, and after five seconds
 * if that is frozen or cut off. From then on every write is refused with `deposed`.
 */
export class Lease<Table extends LeasedTable, Row extends { leaseKey: bigint | null }> implements Disposable {
  /** As last seen. Statements run in turn, so it only ever moves forward. */
  row: Row;
  /** Called each time that `row` has been read again. */
  readonly listeners = new Set<() => void>();
  /** Disposed of when the lease ends, however it does. */
  readonly resources = new DisposableStack();
  /** Matches the row for as long as no other holder has taken it. */
  readonly mine: SQL | undefined;
  readonly #db: Database;
  readonly #leased: LeasedRow<Table, Row>;
  readonly #leaseMs: number;
  readonly #lost = new AbortController();
  #expiry: NodeJS.Timeout | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  /** null if the row cannot be had. */
  static async take<Table extends LeasedTable, Row extends { leaseKey: bigint | null }>(
    db: Database,
    leased: LeasedRow<Table, Row>,
  ): Promise<Lease<Table, Row> | null> {
    const { session } = db;
    using untilTaken = new DisposableStack();
    const { key } = untilTaken.use(await session.lockKey());
    const askedAt = performance.now();
    const [row] = await leased.take(drizzle(db.leasePool), {
      leaseKey: key,
      leaseUntil: fromNow(leased.leaseMs ?? LEASE_MS),
    });
    if (!row) return null;
    const lease = new Lease(db, leased, row, key);
    lease.resources.use(untilTaken.move());
    lease.resources.use(addAbortListener(session.lost, () => lease.#lose("its control connection broke")));
    lease.#expireFrom(askedAt);
    return lease;
  }

  private constructor(db: Database, leased: LeasedRow<Table, Row>, row: Row, key: bigint) {
    this.#db = db;
    this.#leased = leased;
    this.#leaseMs = leased.leaseMs ?? LEASE_MS;
    this.mine = and(leased.where(row), eq(leased.table.leaseKey, key));
    this.row = row;
    this.resources.use(setInterval(() => this.renew(), RENEW_EVERY_MS));
    this.resources.defer(() => clearTimeout(this.#expiry));
  }

  /** Aborts when the lease is lost, but not when its holder ends it. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Writing `noLease` ends the lease. */
  write(values: PgUpdateSetSource<Table> | { leaseUntil: SQL }, { durable = true } = {}): Promise<Row> {
    return this.#inTurn(async (client) =>
      this.#see(await this.#update(drizzle(client), values, durable ? undefined : notDurable)),
    );
  }

  /** Runs `use` with the row locked, and only if the lease still holds. */
  transaction<T>(
    use: (tx: Sql, row: Row, update: (values: PgUpdateSetSource<Table>) => Promise<void>) => Promise<T>,
  ): Promise<T> {
    return this.#inTurn(async (client) => {
      let latest = this.row;
      const result = await inTransaction(client, async (tx) => {
        const update = async (values: object) => {
          latest = await this.#update(tx, values);
        };
        await update({ leaseUntil: fromNow(this.#leaseMs) });
        return use(tx, latest, update);
      });
      this.#see(latest);
      return result;
    });
  }

  /** Also reads the row again. It is called every second without being asked. */
  renew(): void {
    const askedAt = performance.now();
    this.write({ leaseUntil: fromNow(this.#leaseMs) }, { durable: false }).then(
      () => this.#expireFrom(askedAt),
      () => {},
    );
  }

  /** Frees the liveness key, which is all that another process needs to take over. */
  [Symbol.dispose](): void {
    this.resources.dispose();
  }

  async #update(db: Sql, values: object, condition?: SQL): Promise<Row> {
    const { table, columns }: LeasedRow<LeasedTable, Row> = this.#leased;
    const [read] = await db
      .update(table)
      .set(values)
      .where(and(this.mine, condition))
      .returning({ ...columns, leaseKey: table.leaseKey });
    if (read) return { ...this.row, ...read };
    throw this.#lose("another process or the operator took it over");
  }

  #see(row: Row): Row {
    // Ending now keeps a renewal that waits its turn from taking the ended lease for a lost one.
    if (row.leaseKey === null) this.resources.dispose();
    this.row = row;
    for (const listener of [...this.listeners]) listener();
    return row;
  }

  #inTurn<T>(use: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const result = this.#turn.then(async () => {
      if (this.resources.disposed) throw this.#lose("it has ended");
      try {
        return await this.#db.withClient(async (client) => {
          this.lost.throwIfAborted();
          using _cut = addAbortListener(this.lost, () => disconnect(client));
          return await use(client);
        }, this.#db.leasePool);
      } catch (error) {
        const cause = driverError(error);
        // Whether the statement committed is unknown, so `row` can no longer be trusted.
        if (transientCause(cause) === "connection")
          this.#lose(`its control connection broke (${cause.message})`);
        throw this.lost.aborted ? this.lost.reason : cause;
      }
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  /** Counted from the request, so this process gives up no later than the others see the lease lapse. */
  #expireFrom(askedAt: number): void {
    clearTimeout(this.#expiry);
    if (this.resources.disposed) return;
    const left = Math.max(0, askedAt + this.#leaseMs - performance.now());
    this.#expiry = setTimeout(() => this.#lose("it could not be renewed in time"), left);
  }

  #lose(why: string): ReshardError {
    if (this.lost.aborted) return this.lost.reason;
    const error = new ReshardError(
      "deposed",
      `This process no longer has the lease of ${this.#leased.name}: ${why}`,
    );
    if (!this.resources.disposed) {
      this.resources.dispose();
      this.#lost.abort(error);
    }
    return error;
  }
}

import type { Lsn } from "@reshard/postgres";
import pg from "pg";
import { beginReceiving, holdReferrersSql, hush, setPositionSql } from "../../receiver.ts";
import { asCollision } from "../../rows/collision.ts";
import type { Leg } from "../../runtime/leg.ts";
import { depthOf, type MovingTable } from "../../table.ts";
import type { Batch } from "./batch.ts";
import { keyedWriter } from "./keyed.ts";
import { keylessWriter } from "./keyless.ts";
import { PLANNING, type TableWriter } from "./writer.ts";

/** The stream met rows on the taker that are not as they were on the giver. */
export class Divergence extends Error {
  readonly table: MovingTable;
  readonly keys: string[];

  constructor(table: MovingTable, keys: string[]) {
    super(`the copy of ${table.label} has diverged`);
    this.table = table;
    this.keys = keys;
  }
}

/** The stream does not carry all that the taker needs. */
export class NeedsRefresh extends Error {}

/** A batch's records would otherwise be spooled to a file. */
const ROOM = "set local work_mem = '64MB'";

const NEEDS_REFRESH = "RS005";
const ROWS_MISSING = "RS004";
const UNIQUE_VIOLATION = "23505";

/** Writes batches to the taker. All of a batch's statements go out at once, so it costs one round trip. */
export class ApplySession {
  /** A transaction is open, as one on the giver was too big for a single batch. */
  isOpen = false;
  readonly #leg: Leg;
  readonly #client: pg.Client;
  readonly #binary: boolean;
  readonly #writers = new Map<MovingTable, TableWriter>();

  constructor(leg: Leg, client: pg.Client, binary: boolean) {
    this.#leg = leg;
    this.#client = client;
    this.#binary = binary;
  }

  /**
   * Encodes a batch, and returns the way to send it once the one before has succeeded. With a position,
   * which must lie between two of the giver's transactions, it also commits.
   */
  prepare(batch: Batch, position: Lsn | null): () => Promise<unknown> {
    // In the middle of a transaction a row may have come and its parent not yet.
    if (position === null && batch.tables.keys().some(({ scope }) => scope?.depth || scope?.hasFollowers)) {
      throw new NeedsRefresh("a large transaction changed rows that follow others");
    }
    const steps: [statement: string | pg.QueryConfig, table: MovingTable | undefined][] = [];
    const send = (statement: string | pg.QueryConfig, table?: MovingTable) => {
      if (statement) steps.push([statement, table]);
    };
    // The rest of a huge transaction may be a long time coming.
    if (!this.isOpen)
      send(`${beginReceiving(this.#leg)}; set local idle_in_transaction_session_timeout = 0; ${ROOM}`);
    let planning: string | undefined;
    for (const [table, changes] of [...batch.tables].sort(([a], [b]) => depthOf(a) - depthOf(b))) {
      let writer = this.#writers.get(table);
      if (!writer) {
        writer = (table.key ? keyedWriter : keylessWriter)(table, this.#binary);
        this.#writers.set(table, writer);
        send(writer.setup);
      }
      if (writer.planning !== planning) send(PLANNING[writer.planning]);
      planning = writer.planning;
      const { before, after } = hush(table);
      send(before);
      if (changes.truncated || !table.key) send(holdReferrersSql(table));
      // TRUNCATE would empty the table for the snapshot that verify may be reading, too.
      if (changes.truncated)
        send(`delete from only ${table.onTaker.name} t where ${table.scope?.guard("t") ?? "true"}`);
      for (const statement of writer.statements(changes)) send(statement, table);
      send(after);
    }
    // After an error the server refuses this too, and nothing commits.
    if (position !== null) send(`${setPositionSql(this.#leg, position)}; commit`);
    this.isOpen = position === null;
    return () =>
      Promise.all(
        steps.map(([statement, table]) =>
          this.#client.query(statement).catch((error) => Promise.reject(explain(error, table))),
        ),
      );
  }
}

function explain(error: unknown, table: MovingTable | undefined): unknown {
  if (!table || !(error instanceof pg.DatabaseError)) return error;
  if (error.code === ROWS_MISSING) return new Divergence(table, JSON.parse(error.detail ?? "[]"));
  if (error.code === NEEDS_REFRESH) return new NeedsRefresh(error.message);
  if (table.scope?.shared) return asCollision(table, error) ?? error;
  if (error.code === UNIQUE_VIOLATION)
    return new Divergence(table, /\(.*\)=\(.*\)/s.exec(error.detail ?? "")?.slice(0, 1) ?? []);
  return error;
}

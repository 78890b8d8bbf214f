import { updateStreamSql } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import pg from "pg";
import { asCollision, namingTable } from "../errors.ts";
import { beginReceiving, type Copy } from "../records.ts";
import { applyStaged, stagingTables } from "../rows/in-use.ts";
import { depthOf, disableTriggers, type MovingTable } from "../table.ts";
import type { Batch } from "./batch.ts";
import { keyedWriter } from "./keyed.ts";
import { keylessWriter } from "./keyless.ts";
import { PLANNING, type TableWriter } from "./writer.ts";

/** The stream met rows on the target that are not as they were on the source. */
export class Divergence extends Error {
  readonly table: MovingTable;
  readonly keys: string[];

  constructor(table: MovingTable, keys: string[]) {
    super(`the copy of ${table.label} has diverged`);
    this.table = table;
    this.keys = keys;
  }
}

/** The stream does not carry all that the target needs. */
export class NeedsRefresh extends Error {}

/** With less work_mem, the server would spool a batch's records to a file. */
const WORK_MEM = "set local work_mem = '64MB'";

const NEEDS_REFRESH = "RS005";
const ROWS_MISSING = "RS004";
const UNIQUE_VIOLATION = "23505";

/** Writes batches to the target. All of a batch's statements go out at once, so it costs one round trip. */
export class ApplySession {
  /** A transaction is open, as one on the source was too big for a single batch. */
  isOpen = false;
  readonly #stream: Copy;
  readonly #client: pg.Client;
  readonly #binary: boolean;
  readonly #writers = new Map<MovingTable, TableWriter>();

  constructor(stream: Copy, client: pg.Client, binary: boolean) {
    this.#stream = stream;
    this.#client = client;
    this.#binary = binary;
  }

  /**
   * Encodes a batch, and returns the way to send it once the one before has succeeded. With an LSN,
   * which must lie between two of the source's transactions, it also commits.
   */
  prepare(batch: Batch, lsn: Lsn | null): () => Promise<unknown> {
    // In the middle of a transaction a row may have come and its parent not yet.
    if (lsn === null && batch.tables.keys().some(({ scope }) => scope?.depth || scope?.hasChildren)) {
      throw new NeedsRefresh("a large transaction changed rows that follow others");
    }
    // If one part of the transaction deleted a row and the next inserted it, it could not be updated in place.
    const inUse = [...batch.tables.values()].filter(({ table }) => table.inUse);
    if (lsn === null && inUse.some((changes) => !changes.onlyInserts)) {
      throw new NeedsRefresh("a large transaction changed rows that are in use");
    }
    const steps: [statement: string | pg.QueryConfig, table: MovingTable | undefined][] = [];
    const send = (statement: string | pg.QueryConfig, table?: MovingTable) => {
      if (statement) steps.push([statement, table]);
    };
    // The rest of a huge transaction may be a long time coming.
    if (!this.isOpen)
      send(`${beginReceiving(this.#stream)}; set local idle_in_transaction_session_timeout = 0; ${WORK_MEM}`);
    let planning: string | undefined;
    for (const [table, changes] of [...batch.tables].sort(([a], [b]) => depthOf(a) - depthOf(b))) {
      let writer = this.#writers.get(table);
      if (!writer) {
        writer = (table.key ? keyedWriter : keylessWriter)(table, this.#binary);
        this.#writers.set(table, writer);
        send(writer.setup);
        if (table.inUse) send(stagingTables(table).createSql);
      }
      if (writer.planning !== planning) send(PLANNING[writer.planning]);
      planning = writer.planning;
      const { before, after } = table.inUse ? { before: "", after: "" } : disableTriggers(table);
      send(before, table);
      if (changes.truncated) send(emptySql(table), table);
      for (const statement of writer.statements(changes)) send(statement, table);
      send(after, table);
    }
    const commit = lsn === null ? "" : `${updateStreamSql(this.#stream.key, { position: lsn })}; commit`;
    // After an error the server refuses this too, and nothing commits.
    if (inUse.length === 0) send(commit);
    this.isOpen = lsn === null;
    return async () => {
      await Promise.all(
        steps.map(([statement, table]) =>
          this.#client.query(statement).catch((error) => Promise.reject(explain(error, table))),
        ),
      );
      if (inUse.length === 0) return;
      await applyStaged(
        this.#stream.target,
        this.#client,
        inUse.map(({ table }) => table),
        explain,
      );
      if (commit) await this.#client.query(commit);
    };
  }
}

/** TRUNCATE would empty the table for the snapshot that verify may be reading, too. */
function emptySql(table: MovingTable): string {
  const { name } = table.onTarget;
  if (table.inUse) return `insert into ${stagingTables(table).olds} select ctid from only ${name}`;
  return `delete from only ${name} t where ${table.scope?.guard("t") ?? "true"}`;
}

function explain(error: unknown, table: MovingTable | undefined): unknown {
  if (!table || !(error instanceof pg.DatabaseError)) return error;
  if (error.code === ROWS_MISSING) return new Divergence(table, JSON.parse(error.detail ?? "[]"));
  if (error.code === NEEDS_REFRESH) return new NeedsRefresh(error.message);
  if (table.scope?.shared) return asCollision(table, error) ?? namingTable(error, table);
  if (error.code === UNIQUE_VIOLATION)
    return new Divergence(table, /\(.*\)=\(.*\)/s.exec(error.detail ?? "")?.slice(0, 1) ?? []);
  return namingTable(error, table);
}

import { randomBytes } from "node:crypto";
import { isCanceled, isLockTimeout, type Lsn, literal, one, parseLsn } from "@reshard/postgres";
import type pg from "pg";
import { RetryableError } from "./errors.ts";
import type { NodeLink } from "./link/node-link.ts";

/** What `Snapshot.readTables` gives when the snapshot cannot show the table: it is too old, or the table was rewritten. */
export const OUT_OF_TIME = Symbol("out of time");
export const REWRITTEN = Symbol("rewritten");

/**
 * A view of one node that several sessions share. Each read is a transaction of its own, so that no
 * table stays locked for the snapshot's whole life.
 */
export class Snapshot {
  readonly #node: NodeLink;
  readonly #holder: pg.Client;
  readonly #name: string;
  readonly #maxAgeMs: number;
  readonly #taken = performance.now();
  readonly #expiry: NodeJS.Timeout;

  /** `holder` is the session that exported the snapshot under `name`. It is closed with the snapshot. */
  constructor(node: NodeLink, holder: pg.Client, name: string) {
    const maxAgeMs = node.supervisor.limits.maxSnapshotAgeMs;
    this.#node = node;
    this.#holder = holder;
    this.#name = name;
    this.#maxAgeMs = maxAgeMs;
    this.#expiry = setTimeout(() => node.close(holder), maxAgeMs * 0.9).unref();
  }

  /** Past this, new work should wait for the next snapshot. */
  get isAging(): boolean {
    return performance.now() - this.#taken > this.#maxAgeMs / 2;
  }

  get #leftMs(): number {
    return Math.floor(this.#maxAgeMs * 0.9 - (performance.now() - this.#taken));
  }

  /** Runs `work` in a transaction that sees the snapshot and is rolled back. `what` names it if it takes too long. */
  async read<T>(what: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
    const result = await this.#transaction((client, begin) => client.query(begin).then(() => work(client)));
    if (result === OUT_OF_TIME) throw snapshotTooShort(what);
    return result;
  }

  /**
   * Like `read`, but locks the tables first. Waiting for one table while holding another could deadlock with DDL,
   * so if one of several is locked, the answer is REWRITTEN and the caller takes them one by one.
   */
  readTables<T>(tables: string[], work: (client: pg.Client) => Promise<T>) {
    return this.#transaction(async (client, begin) => {
      const intact = await areIntact(client, tables, begin).catch((error) =>
        isLockTimeout(error) ? false : Promise.reject(error),
      );
      return intact ? work(client) : REWRITTEN;
    });
  }

  async #transaction<T>(
    run: (client: pg.Client, begin: string) => Promise<T>,
  ): Promise<T | typeof OUT_OF_TIME> {
    try {
      return await this.#node.use(async (client) => {
        const result = await run(
          client,
          `begin isolation level repeatable read; set transaction snapshot ${literal(this.#name)};
           set local statement_timeout = ${Math.max(1, this.#leftMs)};
           set local idle_in_transaction_session_timeout = ${this.#maxAgeMs}`,
        );
        await client.query("rollback");
        return result;
      });
    } catch (error) {
      if (this.#leftMs <= 0 || (isCanceled(error) && this.isAging)) return OUT_OF_TIME;
      throw error;
    }
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#expiry);
    this.#node.close(this.#holder);
  }
}

/** TRUNCATE and rewrites replace a table's file, and an older snapshot would see the new one as empty or rearranged. */
export async function areIntact(client: pg.Client, tables: string[], first = ""): Promise<boolean> {
  const { intact } = await one<{ intact: boolean }>(
    client,
    `${first}; lock table ${tables.map((table) => `only ${table}`)} in access share mode ${tables.length > 1 ? "nowait" : ""};
     select count(*) = ${new Set(tables).size} as intact from pg_class
     where oid = any(array[${tables.map(literal)}]::regclass[]) and relfilenode = pg_relation_filenode(oid)`,
  );
  return intact;
}

/** The server ends the exporting session at the age limit, even if this worker has frozen. */
const expireSql = (node: NodeLink) =>
  `set idle_in_transaction_session_timeout = ${node.supervisor.limits.maxSnapshotAgeMs}`;

/** Holds exactly the transactions whose commits start before `lsn`. */
export type SourceSnapshot = Snapshot & { lsn: Lsn };

/** Takes the snapshot from a temporary slot, which gives it an exact LSN. It is taken after `first` has resolved. */
export async function snapshotSource(source: NodeLink, first?: Promise<unknown>): Promise<SourceSnapshot> {
  const [holder] = await Promise.all([
    source.open("snapshot", { replication: true, setup: expireSql(source) }),
    first,
  ]);
  const slot = await one<{ consistent_point: string; snapshot_name: string }>(
    holder,
    `CREATE_REPLICATION_SLOT ${source.prefix}_${randomBytes(4).toString("hex")} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')`,
  );
  return Object.assign(new Snapshot(source, holder, slot.snapshot_name), {
    lsn: parseLsn(slot.consistent_point),
  });
}

/** Exports what `holder`, a session of its own on the target, sees now. */
export async function snapshotTarget(target: NodeLink, holder: pg.Client): Promise<Snapshot> {
  const exported = `${expireSql(target)}; begin isolation level repeatable read; select pg_export_snapshot() as name`;
  return new Snapshot(target, holder, (await one<{ name: string }>(holder, exported)).name);
}

export function snapshotTooShort(work: string): RetryableError {
  return new RetryableError("snapshot-too-short", `${work} does not finish within maxSnapshotAge.`);
}

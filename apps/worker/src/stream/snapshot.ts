import { randomBytes } from "node:crypto";
import { type Lsn, literal, one, parseLsn, sqlState } from "@reshard/postgres";
import type pg from "pg";
import { Setback } from "../runtime/faults.ts";
import type { Leg } from "../runtime/leg.ts";
import type { NodeLink } from "../runtime/node-link.ts";

const QUERY_CANCELED = "57014";

/** What `Snapshot.read` gives when the snapshot cannot show the table: it is too old, or the table was rewritten. */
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

  constructor(node: NodeLink, holder: pg.Client, name: string, maxAgeMs: number) {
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

  /** Runs `work` in a transaction that sees the snapshot and is rolled back. */
  async read<T>(work: (client: pg.Client) => Promise<T>): Promise<T | typeof OUT_OF_TIME> {
    try {
      return await this.#node.use(async (client) => {
        const bound = Math.max(1, this.#leftMs);
        await client.query(`begin isolation level repeatable read; set transaction snapshot ${literal(this.#name)};
          set local statement_timeout = ${bound}; set local idle_in_transaction_session_timeout = ${this.#maxAgeMs}`);
        const result = await work(client);
        await client.query("rollback");
        return result;
      });
    } catch (error) {
      if (this.#leftMs <= 0 || (sqlState(error) === QUERY_CANCELED && this.isAging)) return OUT_OF_TIME;
      throw error;
    }
  }

  readTable<T>(table: string, work: (client: pg.Client) => Promise<T>) {
    return this.read(async (client) => ((await isIntact(client, table)) ? work(client) : REWRITTEN));
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#expiry);
    this.#node.close(this.#holder);
  }
}

/** TRUNCATE and rewrites replace a table's file, and an older snapshot would see the new one as empty or rearranged. */
export async function isIntact(client: pg.Client, table: string): Promise<boolean> {
  const { intact } = await one<{ intact: boolean }>(
    client,
    `lock table only ${table} in access share mode;
     select exists (select from pg_class where oid = ${literal(table)}::regclass
                    and relfilenode = pg_relation_filenode(oid)) as intact`,
  );
  return intact;
}

/** The server ends the holder's session at the age limit, even if this worker has frozen. */
async function openHolder(leg: Leg, node: NodeLink, replication: boolean): Promise<pg.Client> {
  const holder = await node.open("snapshot", { replication });
  await holder.query(`set idle_in_transaction_session_timeout = ${leg.move.options.maxSnapshotAgeMs}`);
  return holder;
}

/** A snapshot of the giver that holds exactly the transactions whose commits start before `position`. */
export async function snapshotGiver(leg: Leg): Promise<Snapshot & { position: Lsn }> {
  const holder = await openHolder(leg, leg.giver, true);
  const slot = await one<{ consistent_point: string; snapshot_name: string }>(
    holder,
    `CREATE_REPLICATION_SLOT ${leg.names.prefix}_${randomBytes(4).toString("hex")} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')`,
  );
  const snapshot = new Snapshot(leg.giver, holder, slot.snapshot_name, leg.move.options.maxSnapshotAgeMs);
  return Object.assign(snapshot, { position: parseLsn(slot.consistent_point) });
}

export async function snapshotTaker(leg: Leg): Promise<Snapshot> {
  const holder = await openHolder(leg, leg.taker, false);
  const exported = "begin isolation level repeatable read; select pg_export_snapshot() as name";
  const { name } = await one<{ name: string }>(holder, exported);
  return new Snapshot(leg.taker, holder, name, leg.move.options.maxSnapshotAgeMs);
}

export function snapshotTooShort(work: string): Setback {
  const hint = "Resume when the load is lower, or cancel and move again with a higher maxSnapshotAge.";
  return new Setback("snapshot-too-short", `${work} does not finish within maxSnapshotAge.`, hint);
}

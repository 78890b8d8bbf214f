import type { Move } from "@reshard/contract";
import { and, eq, gt, or, sql } from "drizzle-orm";
import { notification } from "../changes.ts";
import { type Database, fromNow } from "../database.ts";
import { moves } from "../schema/moves.ts";
import { pauses } from "../schema/sidecars.ts";

/** How long past its end a pause lasts while nobody knows whether its cutover committed. */
const doubtPatienceMs = 10_000;

/** Clients wait on these writes, and one that a crash takes back costs no data. */
export const withoutFlush = sql<string>`set_config('synchronous_commit', 'off', true)`;

const announce = ({ keyspace }: Move) => ({
  withoutFlush,
  notified: notification("pauses", keyspace),
});
const unexpired = gt(pauses.expiresAt, sql`clock_timestamp()`);

/** A worker's requests that sidecars hold the clients of a move's shards. Each ends by itself if the worker dies. */
export class Pauses {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async begin(move: Move, id: string, ms: number): Promise<void> {
    const fields = { id, expiresAt: fromNow(ms), committing: false };
    await this.#db.sql
      .insert(pauses)
      .values({ move: move.id, ...fields })
      .onConflictDoUpdate({ target: pauses.move, set: fields })
      .returning(announce(move));
  }

  /** false if the pause is over. */
  async keepThroughCommit(id: string): Promise<boolean> {
    const kept = await this.#db.sql
      .update(pauses)
      .set({ committing: true })
      .where(and(eq(pauses.id, id), unexpired))
      .returning({ withoutFlush });
    return kept.length > 0;
  }

  async end(move: Move, id: string): Promise<void> {
    await this.#db.sql.delete(pauses).where(eq(pauses.id, id)).returning(announce(move));
  }

  /** Whoever settles a cutover ends its doubt and publishes the map in one transaction. */
  async on(keyspace: string): Promise<{ id: string; shards: number[]; leftMs: number }[]> {
    const committing = and(eq(pauses.committing, true), gt(pauses.expiresAt, fromNow(-doubtPatienceMs)));
    const rows = await this.#db.sql
      .select({
        id: pauses.id,
        shards: moves.shards,
        leftMs: sql<number>`(extract(epoch from ${pauses.expiresAt} - clock_timestamp()) * 1000)::integer`,
      })
      .from(pauses)
      .innerJoin(moves, eq(moves.id, pauses.move))
      .where(and(eq(moves.keyspace, keyspace), eq(moves.inDoubt, true), or(unexpired, committing)));
    return rows.map((row) => ({ ...row, shards: row.shards.map((shard) => shard.id) }));
  }
}

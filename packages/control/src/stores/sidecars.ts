import type { Move, Page } from "@reshard/contract";
import { and, eq, getTableColumns, gt, lt, lte, or, sql } from "drizzle-orm";
import { notification } from "../changes.ts";
import { fromNow, now, Store } from "../database.ts";
import { moves, pauses, sidecars } from "../schema/moves.ts";
import { getKeyspace } from "./maps.ts";

type Row = typeof sidecars.$inferSelect;
export type Sidecar = Row & { silent: boolean };
export type SidecarReport = Omit<Row, "awaited" | "seenAt" | "healthyAt">;

/** A sidecar reports each second. */
const silentMs = 3000;
const forgetMs = 3_600_000;
const columns = {
  ...getTableColumns(sidecars),
  silent: sql<boolean>`${sidecars.seenAt} < ${fromNow(-silentMs)}`,
};

/** The processes that steer a PgBouncer. */
export class Sidecars extends Store {
  readonly pauses = new Pauses(this.db);

  async report({ id, ...report }: SidecarReport): Promise<void> {
    const healthy = report.problem === null;
    await this.db.sql
      .insert(sidecars)
      .values({ id, ...report, seenAt: now, healthyAt: now, awaited: healthy })
      .onConflictDoUpdate({
        target: sidecars.id,
        set: { ...report, seenAt: now, ...(healthy && { healthyAt: now, awaited: true }) },
      })
      .returning({ withoutFlush });
  }

  /** What the sidecar should do, once that is other than what it reported or `signal` aborts. */
  async orders({ keyspace, version, paused }: SidecarReport, signal: AbortSignal) {
    using watch = this.db.changes.watch(["keyspaces", "pauses"], keyspace);
    for (;;) {
      // In this order, a pause that is seen to be over comes with the map that its cutover made.
      const pauses = await this.pauses.on(keyspace);
      const orders = { pauses, version: (await getKeyspace(this.db.sql, keyspace)).version };
      const same = pauses.length === paused.length && pauses.every(({ id }) => paused.includes(id));
      if (!same || orders.version !== version) return orders;
      await watch.next(signal);
      if (signal.aborted) return orders;
    }
  }

  /** Those whose consent a cutover of the keyspace needs. */
  awaited(keyspace: string): Promise<Sidecar[]> {
    return this.db.sql
      .select(columns)
      .from(sidecars)
      .where(and(eq(sidecars.keyspace, keyspace), eq(sidecars.awaited, true)));
  }

  list({ limit, offset }: Page): Promise<Sidecar[]> {
    return this.db.sql
      .select(columns)
      .from(sidecars)
      .orderBy(sidecars.keyspace, sidecars.name, sidecars.id)
      .limit(limit)
      .offset(offset);
  }

  /**
   * Stops waiting for those that have been silent or failing for their whole grace, and returns them. Only
   * the last `listenedMs` count: while no orchestrator listens, a sidecar that is well is silent too.
   */
  async giveUp(listenedMs: number): Promise<Row[]> {
    const overdue = and(
      eq(sidecars.awaited, true),
      lte(sidecars.graceMs, Math.floor(Math.min(listenedMs, forgetMs))),
      lt(sidecars.healthyAt, fromNow(sql`-${sidecars.graceMs}`)),
    );
    return this.db.sql.update(sidecars).set({ awaited: false }).where(overdue).returning();
  }

  async anyAwaited(): Promise<boolean> {
    return (await this.db.sql.$count(sidecars, eq(sidecars.awaited, true))) > 0;
  }

  async prune(): Promise<void> {
    const forgotten = and(eq(sidecars.awaited, false), lt(sidecars.seenAt, fromNow(-forgetMs)));
    await this.db.sql.delete(sidecars).where(forgotten);
  }
}

/** How long past its end a pause lasts while nobody knows whether its cutover committed. */
const inDoubtGraceMs = 10_000;

/** Clients wait on these writes, and one that a crash takes back costs no data. */
const withoutFlush = sql<string>`set_config('synchronous_commit', 'off', true)`;

const announce = ({ keyspace }: Move) => ({
  withoutFlush,
  notified: notification("pauses", keyspace),
});
const unexpired = gt(pauses.expiresAt, now);

/** A worker's requests that sidecars hold the clients of a move's shards. Each ends by itself if the worker dies. */
export class Pauses extends Store {
  async begin(move: Move, id: string, ms: number): Promise<void> {
    const fields = { id, expiresAt: fromNow(ms), committing: false };
    await this.db.sql
      .insert(pauses)
      .values({ move: move.id, ...fields })
      .onConflictDoUpdate({ target: pauses.move, set: fields })
      .returning(announce(move));
  }

  /** false if the pause is over. */
  async keepThroughCommit(id: string): Promise<boolean> {
    const kept = await this.db.sql
      .update(pauses)
      .set({ committing: true })
      .where(and(eq(pauses.id, id), unexpired))
      .returning({ withoutFlush });
    return kept.length > 0;
  }

  async end(move: Move, id: string): Promise<void> {
    await this.db.sql.delete(pauses).where(eq(pauses.id, id)).returning(announce(move));
  }

  /** Whoever recovers a cutover ends its doubt and publishes the map in one transaction. */
  async on(keyspace: string): Promise<{ id: string; shards: number[]; leftMs: number }[]> {
    const committing = and(eq(pauses.committing, true), gt(pauses.expiresAt, fromNow(-inDoubtGraceMs)));
    const rows = await this.db.sql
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

import type { Page } from "@reshard/contract";
import { and, eq, getTableColumns, lt, lte, sql } from "drizzle-orm";
import { type Database, fromNow } from "../database.ts";
import { getKeyspace } from "../maps.ts";
import { sidecars } from "../schema/sidecars.ts";
import { Pauses, withoutFlush } from "./pauses.ts";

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
export class Sidecars {
  readonly pauses: Pauses;
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
    this.pauses = new Pauses(db);
  }

  async report({ id, ...report }: SidecarReport): Promise<void> {
    const now = sql`clock_timestamp()`;
    const healthy = report.problem === null;
    await this.#db.sql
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
    using watch = this.#db.changes.watch(["keyspaces", "pauses"], keyspace);
    for (;;) {
      // In this order, a pause that is seen to be over comes with the map that its cutover made.
      const pauses = await this.pauses.on(keyspace);
      const orders = { pauses, version: (await getKeyspace(this.#db.sql, keyspace)).version };
      const same = pauses.length === paused.length && pauses.every(({ id }) => paused.includes(id));
      if (!same || orders.version !== version) return orders;
      await watch.next(signal);
      if (signal.aborted) return orders;
    }
  }

  /** Those whose consent a cutover of the keyspace needs. */
  awaited(keyspace: string): Promise<Sidecar[]> {
    return this.#db.sql
      .select(columns)
      .from(sidecars)
      .where(and(eq(sidecars.keyspace, keyspace), eq(sidecars.awaited, true)));
  }

  list({ limit, offset }: Page): Promise<Sidecar[]> {
    return this.#db.sql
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
    return this.#db.sql.update(sidecars).set({ awaited: false }).where(overdue).returning();
  }

  async anyAwaited(): Promise<boolean> {
    return (await this.#db.sql.$count(sidecars, eq(sidecars.awaited, true))) > 0;
  }

  async prune(): Promise<void> {
    const forgotten = and(eq(sidecars.awaited, false), lt(sidecars.seenAt, fromNow(-forgetMs)));
    await this.#db.sql.delete(sidecars).where(forgotten);
  }
}

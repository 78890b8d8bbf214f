import type { BalancerSettings } from "@reshard/contract";
import { and, eq, isNotNull, or, sql } from "drizzle-orm";
import { found, fromNow, msUntil, now, only, Store } from "../database.ts";
import { balancers, plans } from "../schema/plans.ts";

export type Balancer = typeof balancers.$inferSelect;
export type CheckOutcome = Partial<Pick<Balancer, "streak" | "note" | "plan">>;

const subject = sql<string>`${balancers.keyspace} || '@' || ${balancers.revision}`;

const of = (keyspace: string) => eq(balancers.keyspace, keyspace);
const known = (keyspace: string, rows: Balancer[]) =>
  found(rows, "unknown-balancer", `Keyspace ${keyspace} has no balancer`);

export class Balancers extends Store {
  async get(keyspace: string): Promise<Balancer> {
    return known(keyspace, await this.db.sql.select().from(balancers).where(of(keyspace)));
  }

  list(): Promise<Balancer[]> {
    return this.db.sql.select().from(balancers).orderBy(balancers.keyspace);
  }

  async set(keyspace: string, settings: BalancerSettings): Promise<Balancer> {
    const set = {
      settings,
      streak: 0,
      note: null,
      nextLookAt: now,
      revision: sql`${balancers.revision} + 1`,
    };
    const insert = this.db.sql.insert(balancers).values({ keyspace, settings });
    return only(await insert.onConflictDoUpdate({ target: balancers.keyspace, set }).returning());
  }

  async remove(keyspace: string): Promise<Balancer> {
    return known(keyspace, await this.db.sql.delete(balancers).where(of(keyspace)).returning());
  }

  /** When each is next due. The revision is in the subject, so a check under old settings holds up none under new. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    return this.db.sql.select({ subject, inMs: msUntil(balancers.nextLookAt) }).from(balancers);
  }

  /** The balancer that `pending` gave this subject for, unless it has been set anew or removed. */
  async find(wanted: string): Promise<Balancer | undefined> {
    return (await this.db.sql.select().from(balancers).where(eq(subject, wanted)))[0];
  }

  /** False, and nothing changes, if the balancer has been set anew or removed since it was read. */
  async record({ keyspace, revision }: Balancer, outcome: CheckOutcome, nextInMs?: number): Promise<boolean> {
    const changed = await this.db.sql
      .update(balancers)
      .set({ ...outcome, lookedAt: now, ...(nextInMs !== undefined && { nextLookAt: fromNow(nextInMs) }) })
      .where(and(of(keyspace), eq(balancers.revision, revision)))
      .returning({ keyspace: balancers.keyspace });
    return changed.length > 0;
  }

  /** Since a plan of the keyspace last ran, or the operator turned down the balancer's own. */
  async quietMs({ keyspace, plan }: Balancer): Promise<number> {
    const turnedDown = plan ? and(eq(plans.id, plan), isNotNull(plans.finishedAt)) : undefined;
    const { ms } = only(
      await this.db.sql
        .select({
          ms: sql<number | null>`(extract(epoch from ${now} - max(${plans.changedAt})) * 1000)::float8`,
        })
        .from(plans)
        .where(and(eq(plans.keyspace, keyspace), or(isNotNull(plans.startedAt), turnedDown))),
    );
    return ms ?? Number.POSITIVE_INFINITY;
  }
}

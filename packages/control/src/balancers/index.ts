import { ReshardError } from "@reshard/shardmap";
import { and, eq, isNotNull, or, sql } from "drizzle-orm";
import { type Database, fromNow, msUntil, only } from "../database.ts";
import { balancers } from "../schema/balancers.ts";
import { plans } from "../schema/plans.ts";

export type Balancer = typeof balancers.$inferSelect;
export type LookOutcome = Partial<Pick<Balancer, "streak" | "note" | "plan">>;

const now = sql`clock_timestamp()`;
const subject = sql<string>`${balancers.keyspace} || '@' || ${balancers.revision}`;

function found(keyspace: string, [row]: Balancer[]): Balancer {
  if (row) return row;
  const hint = "Give it one with `reshard balancer set`.";
  throw new ReshardError("unknown-balancer", `Keyspace ${keyspace} has no balancer`, hint);
}

export class Balancers {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async get(keyspace: string): Promise<Balancer> {
    return found(
      keyspace,
      await this.#db.sql.select().from(balancers).where(eq(balancers.keyspace, keyspace)),
    );
  }

  list(): Promise<Balancer[]> {
    return this.#db.sql.select().from(balancers).orderBy(balancers.keyspace);
  }

  async set(keyspace: string, settings: object): Promise<Balancer> {
    const set = {
      settings,
      streak: 0,
      note: null,
      nextLookAt: now,
      revision: sql`${balancers.revision} + 1`,
    };
    const insert = this.#db.sql.insert(balancers).values({ keyspace, settings });
    return only(await insert.onConflictDoUpdate({ target: balancers.keyspace, set }).returning());
  }

  async remove(keyspace: string): Promise<Balancer> {
    return found(
      keyspace,
      await this.#db.sql.delete(balancers).where(eq(balancers.keyspace, keyspace)).returning(),
    );
  }

  /** When each is next due. The revision is in the subject, so a check under old settings holds up none under new. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    return this.#db.sql.select({ subject, inMs: msUntil(balancers.nextLookAt) }).from(balancers);
  }

  /** The balancer that `pending` gave this subject for, unless it has been set anew or removed. */
  async find(wanted: string): Promise<Balancer | undefined> {
    return (await this.#db.sql.select().from(balancers).where(eq(subject, wanted)))[0];
  }

  /** False, and nothing changes, if the balancer has been set anew or removed since it was read. */
  async record({ keyspace, revision }: Balancer, outcome: LookOutcome, nextInMs?: number): Promise<boolean> {
    const changed = await this.#db.sql
      .update(balancers)
      .set({ ...outcome, lookedAt: now, ...(nextInMs !== undefined && { nextLookAt: fromNow(nextInMs) }) })
      .where(and(eq(balancers.keyspace, keyspace), eq(balancers.revision, revision)))
      .returning({ keyspace: balancers.keyspace });
    return changed.length > 0;
  }

  /** Since a plan of the keyspace last ran, or the operator turned down the balancer's own. */
  async quietMs({ keyspace, plan }: Balancer): Promise<number> {
    const turnedDown = plan ? and(eq(plans.id, plan), isNotNull(plans.finishedAt)) : undefined;
    const { ms } = only(
      await this.#db.sql
        .select({
          ms: sql<number | null>`(extract(epoch from ${now} - max(${plans.changedAt})) * 1000)::float8`,
        })
        .from(plans)
        .where(and(eq(plans.keyspace, keyspace), or(isNotNull(plans.startedAt), turnedDown))),
    );
    return ms ?? Number.POSITIVE_INFINITY;
  }
}

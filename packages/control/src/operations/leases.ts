import { and, eq, not, sql } from "drizzle-orm";
import { fromNow, msUntil, Store } from "../database.ts";
import { isHeld, Lease, noLease, type Pending } from "../lease.ts";
import { leases } from "../schema/operations.ts";

const free = sql`${not(isHeld(leases))} and ${msUntil(leases.notBefore)} = 0`;

/** Keeps each background operation on a subject, such as a plan's id, to one process at a time. */
export class Leases extends Store {
  /** The subjects of this kind that are held, or were last left after a failure. */
  list(kind: string): Promise<Pending[]> {
    return this.db.sql
      .select({ subject: leases.subject, held: isHeld(leases), inMs: msUntil(leases.notBefore) })
      .from(leases)
      .where(eq(leases.kind, kind));
  }

  /** Runs `use` unless the lease is held. If it throws, no process gets the lease for `retryMs`. */
  async hold(
    { kind, subject, retryMs }: { kind: string; subject: string; retryMs: number },
    use: (lost: AbortSignal) => Promise<void>,
  ): Promise<void> {
    using lease = await Lease.take(this.db, {
      name: `${kind} ${subject}`,
      table: leases,
      where: () => and(eq(leases.kind, kind), eq(leases.subject, subject)),
      take: (db, set) =>
        db
          .insert(leases)
          .values({ kind, subject, ...set })
          .onConflictDoUpdate({ target: [leases.kind, leases.subject], set, setWhere: free })
          .returning(),
    });
    if (!lease) return;
    try {
      await use(lease.lost);
    } catch (error) {
      await lease.write({ ...noLease, notBefore: fromNow(retryMs) }).catch(() => {});
      throw error;
    }
    await this.db.sql.delete(leases).where(lease.mine);
  }

  /** Deletes what failed operations and dead runners have left. */
  async prune(): Promise<void> {
    await this.db.sql.delete(leases).where(free);
  }
}

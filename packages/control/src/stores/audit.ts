import type { Page } from "@reshard/contract";
import { and, desc, eq, gte, lte, sql } from "drizzle-orm";
import { notDurable, only, Store } from "../database.ts";
import { audit } from "../schema/api.ts";

export type AuditRow = typeof audit.$inferSelect;
export type AuditOutcome = Pick<AuditRow, "status" | "code" | "location">;

export interface AuditFilter extends Page {
  user?: string | undefined;
  path?: string | undefined;
  refused?: boolean | undefined;
}

/** Each kind of token has its own room, so that a stranger cannot push an operator's entries out. */
const kept = { write: 100_000, read: 10_000, none: 10_000 };

/** The requests that changed something, or tried to. */
export class Audit extends Store {
  async add(entry: typeof audit.$inferInsert): Promise<number> {
    return only(await this.db.sql.insert(audit).values(entry).returning({ id: audit.id })).id;
  }

  /** The request itself is already on disk, so its answer need not wait for another flush. */
  async conclude(id: number, outcome: AuditOutcome): Promise<void> {
    await this.db.sql
      .update(audit)
      .set(outcome)
      .where(and(eq(audit.id, id), notDurable));
  }

  /** Newest first. */
  list({ user, path, refused, limit, offset }: AuditFilter): Promise<AuditRow[]> {
    return this.db.sql
      .select()
      .from(audit)
      .where(
        and(
          user === undefined ? undefined : eq(audit.user, user),
          path === undefined
            ? undefined
            : sql`(starts_with(${audit.path} || '/', ${`${path}/`}) or ${audit.location} = ${path})`,
          refused ? gte(audit.status, 400) : undefined,
        ),
      )
      .orderBy(desc(audit.id))
      .limit(limit)
      .offset(offset);
  }

  async prune(): Promise<void> {
    const db = this.db.sql;
    for (const access of ["write", "read", "none"] as const) {
      const its = eq(audit.access, access);
      const newestToGo = db
        .select({ id: audit.id })
        .from(audit)
        .where(its)
        .orderBy(desc(audit.id))
        .offset(kept[access])
        .limit(1);
      await db.delete(audit).where(and(its, lte(audit.id, newestToGo)));
    }
  }
}

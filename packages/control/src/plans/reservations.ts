import { and, eq } from "drizzle-orm";
import type { Database } from "../database.ts";
import { reservations } from "../schema/plans.ts";

export type Reservation = typeof reservations.$inferSelect;

export class Reservations {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  list({ limit = -1, offset = 0 } = {}): Promise<Reservation[]> {
    return this.#db.sql
      .select()
      .from(reservations)
      .orderBy(reservations.node, reservations.createdAt)
      .limit(limit)
      .offset(offset);
  }

  /** All of a node's, or only the one that `plan` made. */
  release(node: string, plan?: string): Promise<Reservation[]> {
    return this.#db.sql
      .delete(reservations)
      .where(and(eq(reservations.node, node), plan ? eq(reservations.plan, plan) : undefined))
      .returning();
  }
}

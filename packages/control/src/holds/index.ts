import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, gt, isNotNull, isNull, not, or, sql } from "drizzle-orm";
import { type Database, fromNow, only } from "../database.ts";
import { holds } from "../schema/holds.ts";
import { keyspaces } from "../schema/keyspaces.ts";
import { moves } from "../schema/moves.ts";

export type Hold = typeof holds.$inferSelect;
export type NewHold = Pick<Hold, "id" | "keyspace" | "reason" | "ttlMs">;

const doubtWaitMs = 20_000;
const live = gt(holds.expiresAt, sql`clock_timestamp()`);

function found(id: string, [hold]: Hold[]): Hold {
  if (hold) return hold;
  throw new ReshardError(
    "unknown-hold",
    `There is no hold ${id}: it has lapsed, was released, or was never taken`,
    "Cutovers may have run meanwhile. List the holds with `reshard hold list`.",
  );
}

/**
 * A holder commits its row and then looks for moves in doubt. A worker commits `inDoubt` and then
 * looks for rows. So whatever the order, at least one of them sees the other.
 */
export class Holds {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Takes or renews a hold. Returns once no cutover of the keyspace is under way. */
  async take(hold: NewHold): Promise<void> {
    const deadline = performance.now() + doubtWaitMs;
    await this.#sweep();
    for (let restMs = 5; ; restMs = Math.min(restMs * 2, 200)) {
      if ((await this.#put(hold)).grantedAt) return;
      const doubtful = await this.#inDoubt(hold.keyspace);
      if (!doubtful && (await this.#grant(hold.id))) return;
      if (doubtful && performance.now() > deadline) {
        await this.release(hold.id);
        throw new ReshardError(
          "cutover-in-doubt",
          `Cannot hold cutovers now: that of ${doubtful} may be committing`,
          "Try again in a moment. If this lasts, start a worker and make the move's nodes reachable.",
        );
      }
      await sleep(restMs);
    }
  }

  /** Unlike `take`, it refuses a hold that has lapsed, so its holder knows that there was no gap. */
  async renew(id: string): Promise<Hold> {
    const renewed = await this.#db.sql
      .update(holds)
      .set({ expiresAt: fromNow(sql`${holds.ttlMs}`) })
      .where(and(eq(holds.id, id), live))
      .returning();
    return found(id, renewed);
  }

  async release(id: string): Promise<void> {
    await this.#db.sql.delete(holds).where(eq(holds.id, id));
  }

  async get(id: string): Promise<Hold> {
    const mine = and(eq(holds.id, id), live);
    return found(id, await this.#db.sql.select().from(holds).where(mine));
  }

  list(): Promise<Hold[]> {
    return this.#db.sql.select().from(holds).where(live).orderBy(holds.id);
  }

  /** A hold that keeps the keyspace's cutovers off. It counts until deleted, as its renewal may be committing. */
  async on(keyspace: string): Promise<Hold | undefined> {
    const look = () =>
      this.#db.sql
        .select()
        .from(holds)
        .where(or(isNull(holds.keyspace), eq(holds.keyspace, keyspace)))
        .orderBy(holds.id)
        .limit(1);
    if ((await look()).length === 0) return undefined;
    await this.#sweep();
    return (await look())[0];
  }

  async #put({ id, keyspace, reason, ttlMs }: NewHold): Promise<Hold> {
    const fields = { keyspace, reason, ttlMs, expiresAt: fromNow(ttlMs) };
    const grantedAt = sql`case when ${holds.keyspace} is not distinct from ${keyspace} then ${holds.grantedAt} end`;
    return only(
      await this.#db.sql
        .insert(holds)
        .values({ id, ...fields })
        .onConflictDoUpdate({ target: holds.id, set: { ...fields, grantedAt } })
        .returning(),
    );
  }

  async #inDoubt(keyspace: string | null): Promise<string | undefined> {
    const ofKeyspace = keyspace === null ? undefined : eq(moves.keyspace, keyspace);
    const [move] = await this.#db.sql
      .select({ id: moves.id })
      .from(moves)
      .where(and(isNull(moves.finishedAt), eq(moves.inDoubt, true), ofKeyspace))
      .limit(1);
    if (move) return `move ${move.id}`;
    const [passing] = await this.#db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .where(and(isNotNull(keyspaces.heir), keyspace === null ? undefined : eq(keyspaces.name, keyspace)))
      .limit(1);
    return passing && `the home of ${passing.name}`;
  }

  async #grant(id: string): Promise<boolean> {
    const { rowCount } = await this.#db.sql
      .update(holds)
      .set({ grantedAt: sql`clock_timestamp()` })
      .where(and(eq(holds.id, id), live));
    return rowCount === 1;
  }

  async #sweep(): Promise<void> {
    await this.#db.sql.delete(holds).where(not(live));
  }
}

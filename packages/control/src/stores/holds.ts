import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, gt, isNotNull, isNull, not, or, sql } from "drizzle-orm";
import { found, fromNow, msUntil, now, only, Store } from "../database.ts";
import { keyspaces } from "../schema/fleet.ts";
import { holds, moves } from "../schema/moves.ts";

export type Hold = typeof holds.$inferSelect;
export type NewHold = Pick<Hold, "id" | "keyspace" | "reason" | "ttlMs">;

const doubtWaitMs = 20_000;
const live = gt(holds.expiresAt, now);
const covering = (keyspace: string) => or(isNull(holds.keyspace), eq(holds.keyspace, keyspace));

const known = (id: string, rows: Hold[]) =>
  found(rows, "unknown-hold", `There is no hold ${id}: it has lapsed, was released, or was never taken`);

/**
 * A holder commits its row and then checks for moves in doubt. A worker commits `inDoubt` and then
 * checks for holds. So whatever the order, at least one of them sees the other.
 */
export class Holds extends Store {
  /** Takes or renews a hold. Returns once no cutover of the keyspace is under way. */
  async take(hold: NewHold): Promise<void> {
    const deadline = performance.now() + doubtWaitMs;
    await this.#sweep();
    for (let backoffMs = 5; ; backoffMs = Math.min(backoffMs * 2, 200)) {
      if ((await this.#put(hold)).grantedAt) return;
      const inDoubt = await this.#inDoubt(hold.keyspace);
      if (!inDoubt && (await this.#grant(hold.id))) return;
      if (inDoubt && performance.now() > deadline) {
        await this.release(hold.id);
        throw new ReshardError(
          "cutover-in-doubt",
          `Cannot hold cutovers now: that of ${inDoubt} may be committing`,
        );
      }
      await sleep(backoffMs);
    }
  }

  /** Unlike `take`, it refuses a hold that has lapsed, so its holder knows that there was no gap. */
  async renew(id: string): Promise<Hold> {
    const renewed = await this.db.sql
      .update(holds)
      .set({ expiresAt: fromNow(sql`${holds.ttlMs}`) })
      .where(and(eq(holds.id, id), live))
      .returning();
    return known(id, renewed);
  }

  async release(id: string): Promise<void> {
    await this.db.sql.delete(holds).where(eq(holds.id, id));
  }

  async get(id: string): Promise<Hold> {
    const mine = and(eq(holds.id, id), live);
    return known(id, await this.db.sql.select().from(holds).where(mine));
  }

  list(): Promise<Hold[]> {
    return this.db.sql.select().from(holds).where(live).orderBy(holds.id);
  }

  /** A hold that keeps the keyspace's cutovers off. It counts until deleted, as its renewal may be committing. */
  async on(keyspace: string): Promise<Hold | undefined> {
    const read = () => this.db.sql.select().from(holds).where(covering(keyspace)).orderBy(holds.id).limit(1);
    if ((await read()).length === 0) return undefined;
    await this.#sweep();
    return (await read())[0];
  }

  /** Returns once the hold has been released, has lapsed, or has been taken again for another keyspace. */
  async awaitEnd(id: string, keyspace: string, signal: AbortSignal): Promise<void> {
    using watch = this.db.changes.watch(["holds"], id);
    for (;;) {
      signal.throwIfAborted();
      const [hold] = await this.db.sql
        .select({ leftMs: msUntil(holds.expiresAt) })
        .from(holds)
        .where(and(eq(holds.id, id), live, covering(keyspace)));
      if (!hold) return;
      await watch.next(signal, hold.leftMs);
    }
  }

  async #put({ id, keyspace, reason, ttlMs }: NewHold): Promise<Hold> {
    const fields = { keyspace, reason, ttlMs, expiresAt: fromNow(ttlMs) };
    const grantedAt = sql`case when ${holds.keyspace} is not distinct from ${keyspace} then ${holds.grantedAt} end`;
    return only(
      await this.db.sql
        .insert(holds)
        .values({ id, ...fields })
        .onConflictDoUpdate({ target: holds.id, set: { ...fields, grantedAt } })
        .returning(),
    );
  }

  async #inDoubt(keyspace: string | null): Promise<string | undefined> {
    const ofKeyspace = keyspace === null ? undefined : eq(moves.keyspace, keyspace);
    const [move] = await this.db.sql
      .select({ id: moves.id })
      .from(moves)
      .where(and(isNull(moves.finishedAt), eq(moves.inDoubt, true), ofKeyspace))
      .limit(1);
    if (move) return `move ${move.id}`;
    const [changing] = await this.db.sql
      .select({ name: keyspaces.name })
      .from(keyspaces)
      .where(and(isNotNull(keyspaces.heir), keyspace === null ? undefined : eq(keyspaces.name, keyspace)))
      .limit(1);
    return changing && `the home of ${changing.name}`;
  }

  async #grant(id: string): Promise<boolean> {
    const { rowCount } = await this.db.sql
      .update(holds)
      .set({ grantedAt: now })
      .where(and(eq(holds.id, id), live));
    return rowCount === 1;
  }

  async #sweep(): Promise<void> {
    await this.db.sql.delete(holds).where(not(live));
  }
}

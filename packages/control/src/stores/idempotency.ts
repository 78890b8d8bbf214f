import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, isNull, lt, ne, not, or, sql } from "drizzle-orm";
import { now, Store } from "../database.ts";
import { isHeld, Lease } from "../lease.ts";
import { idempotencyKeys as keys } from "../schema/api.ts";

const keepMs = 24 * 3600_000;
const waitMs = 60_000;
/** The `leaseUntil` of a key whose request was cut short: it is free, but a repeat gets the same resource. */
const RELEASED = new Date(0);

export interface Answer {
  status: number;
  response: string;
  location: string | null;
}

export interface Claim {
  /** The same for every try of the request. */
  resource: string;
  /** `cutShort`: a refusal that may have come after the request had changed something. */
  finish(answer: Answer, options?: { cutShort?: boolean }): Promise<void>;
}

export class IdempotencyKeys extends Store {
  /** The earlier answer, or the right to make one. It waits while a duplicate is being served. */
  async claim(key: string, request: string): Promise<Answer | Claim> {
    const db = this.db.sql;
    const fingerprint = this.db.secrets.fingerprint(request);
    const expired = lt(keys.createdAt, sql`now() - ${keepMs} * interval '1 ms'`);
    const takenOver = and(
      eq(keys.key, key),
      eq(keys.leaseUntil, RELEASED),
      ne(keys.fingerprint, fingerprint),
    );
    await db.delete(keys).where(or(expired, takenOver));

    for (const deadline = performance.now() + waitMs; performance.now() < deadline; await sleep(25)) {
      const claim = await this.#take(key, fingerprint);
      if (claim) return claim;
      const [earlier] = await db.select().from(keys).where(eq(keys.key, key));
      if (earlier && earlier.fingerprint !== fingerprint) {
        throw new ReshardError(
          "idempotency-key-reused",
          "This Idempotency-Key was used for a different request",
        );
      }
      if (earlier?.status)
        return { status: earlier.status, response: earlier.response ?? "", location: earlier.location };
    }
    throw new ReshardError(
      "request-in-progress",
      "A request with this Idempotency-Key is still being served",
    );
  }

  /** Takes a new key, or one whose request has no answer and is no longer being served. */
  async #take(key: string, fingerprint: string): Promise<Claim | undefined> {
    const abandoned = and(eq(keys.fingerprint, fingerprint), isNull(keys.status), not(isHeld(keys)));
    const lease = await Lease.take(this.db, {
      name: "an Idempotency-Key",
      table: keys,
      where: () => eq(keys.key, key),
      take: (db, set) =>
        db
          .insert(keys)
          .values({ key, fingerprint, ...set })
          .onConflictDoUpdate({ target: keys.key, set, setWhere: abandoned })
          .returning(),
    });
    if (!lease) return undefined;
    const [db, { mine }] = [this.db.sql, lease];
    return {
      resource: lease.row.resource,
      // A refusal changed nothing, so it frees the key. After a fault the retry must meet the same resource.
      async finish(answer, { cutShort = false } = {}) {
        using _ended = lease;
        // The answer is worth keeping even if the lease has lapsed, as long as no repeat has taken the key.
        if (answer.status < 400) await db.update(keys).set(answer).where(mine);
        else if (cutShort) await db.update(keys).set({ leaseKey: null, leaseUntil: RELEASED }).where(mine);
        else if (answer.status < 500) await db.delete(keys).where(mine);
        else await db.update(keys).set({ leaseKey: null, leaseUntil: now }).where(mine);
      },
    };
  }
}

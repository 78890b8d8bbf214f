import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, isNull, lt, ne, or, sql } from "drizzle-orm";
import { type Database, fromNow } from "./database.ts";
import { idempotencyKeys as keys } from "./schema/idempotency.ts";
import type { Secrets } from "./secrets.ts";

const keepMs = 24 * 3600_000;
const busyMs = 5000;
const waitMs = 60_000;
/** The `busyUntil` of a key whose request was cut short: it is free, but a repeat gets the same resource. */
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
  settle(answer: Answer, options?: { cutShort?: boolean }): Promise<void>;
}

export class IdempotencyKeys {
  readonly #db: Database;
  readonly #secrets: Secrets;

  constructor(db: Database, secrets: Secrets) {
    this.#db = db;
    this.#secrets = secrets;
  }

  /** The earlier answer, or the right to make one. It waits while a duplicate is being served. */
  async claim(key: string, request: string): Promise<Answer | Claim> {
    const db = this.#db.sql;
    const fingerprint = this.#secrets.fingerprint(request);
    const busyUntil = fromNow(busyMs);
    const abandoned = and(
      eq(keys.fingerprint, fingerprint),
      isNull(keys.status),
      lt(keys.busyUntil, sql`clock_timestamp()`),
    );
    const expired = lt(keys.createdAt, sql`now() - ${keepMs} * interval '1 ms'`);
    const takenOver = and(eq(keys.key, key), eq(keys.busyUntil, RELEASED), ne(keys.fingerprint, fingerprint));
    await db.delete(keys).where(or(expired, takenOver));

    for (const deadline = performance.now() + waitMs; performance.now() < deadline; await sleep(25)) {
      const [claimed] = await db
        .insert(keys)
        .values({ key, fingerprint, busyUntil })
        .onConflictDoUpdate({ target: keys.key, set: { busyUntil }, setWhere: abandoned })
        .returning();
      if (claimed) return this.#hold(key, claimed.resource);
      const [earlier] = await db.select().from(keys).where(eq(keys.key, key));
      if (earlier && earlier.fingerprint !== fingerprint) {
        throw new ReshardError(
          "idempotency-key-reused",
          "This Idempotency-Key was used for a different request",
          "Use a new key for each distinct request.",
        );
      }
      if (earlier?.status)
        return { status: earlier.status, response: earlier.response ?? "", location: earlier.location };
    }
    throw new ReshardError(
      "request-in-progress",
      "A request with this Idempotency-Key is still being served",
      "Send it again later to get its answer.",
    );
  }

  #hold(key: string, resource: string): Claim {
    const db = this.#db.sql;
    const mine = and(eq(keys.key, key), eq(keys.resource, resource), isNull(keys.status));
    const busyFor = (ms: number) =>
      db
        .update(keys)
        .set({ busyUntil: fromNow(ms) })
        .where(mine);
    const heartbeat = setInterval(() => busyFor(busyMs).catch(() => {}), 1000).unref();
    return {
      resource,
      // A refusal changed nothing, so it frees the key. After a fault the retry must meet the same resource.
      async settle(answer, { cutShort = false } = {}) {
        clearInterval(heartbeat);
        if (answer.status < 400) await db.update(keys).set(answer).where(mine);
        else if (cutShort) await db.update(keys).set({ busyUntil: RELEASED }).where(mine);
        else if (answer.status < 500) await db.delete(keys).where(mine);
        else await busyFor(0);
      },
    };
  }
}

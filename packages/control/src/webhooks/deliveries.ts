import type { Page } from "@reshard/contract";
import { and, desc, eq, isNotNull, lt, lte, min, sql } from "drizzle-orm";
import { type Database, fromNow, msUntil, only } from "../database.ts";
import { deliveries } from "../schema/webhooks.ts";
import { bodyOf } from "./announce.ts";

export type Delivery = typeof deliveries.$inferSelect;

const backoff = { firstMs: 1000, maxMs: 300_000 };
const keepMs = 7 * 86_400_000;
const now = sql`clock_timestamp()`;
const pending = isNotNull(deliveries.nextAttemptAt);
const due = lte(deliveries.nextAttemptAt, now);

/** The messages of the webhooks. Each stays until it has been delivered. */
export class Deliveries {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** The webhooks that have something to send, by id, and when the first of that is due. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    return this.#db.sql
      .select({ subject: deliveries.webhook, inMs: msUntil(min(deliveries.nextAttemptAt)) })
      .from(deliveries)
      .where(pending)
      .groupBy(deliveries.webhook);
  }

  /** Counts an attempt at the oldest message that is due, and returns that. Call it with the webhook's lease. */
  async beginAttempt(webhook: string): Promise<Delivery | undefined> {
    const oldest = this.#db.sql
      .select({ id: deliveries.id })
      .from(deliveries)
      .where(and(eq(deliveries.webhook, webhook), due))
      .orderBy(deliveries.position)
      .limit(1);
    const [begun] = await this.#db.sql
      .update(deliveries)
      .set({ attempts: sql`${deliveries.attempts} + 1` })
      .where(eq(deliveries.id, sql`${oldest}`))
      .returning();
    return begun;
  }

  /** Records how an attempt went. A failure counts only if no later attempt has begun. */
  async endAttempt({ id, attempts }: Delivery, error: string | null): Promise<void> {
    const backoffMs = Math.min(backoff.firstMs * 2 ** (attempts - 1), backoff.maxMs);
    const outcome =
      error === null ? { nextAttemptAt: null, deliveredAt: now } : { nextAttemptAt: fromNow(backoffMs) };
    await this.#db.sql
      .update(deliveries)
      .set({ ...outcome, lastError: error })
      .where(
        and(eq(deliveries.id, id), pending, error === null ? undefined : eq(deliveries.attempts, attempts)),
      );
  }

  /** Makes all that is pending due now. */
  async hurry(webhook: string): Promise<void> {
    await this.#db.sql
      .update(deliveries)
      .set({ nextAttemptAt: now })
      .where(and(eq(deliveries.webhook, webhook), pending));
  }

  async addTest(webhook: { id: string; name: string }, id: string): Promise<Delivery> {
    const message = { type: "webhook.test", body: bodyOf("webhook.test", { webhook: webhook.name }) };
    await this.#db.sql
      .insert(deliveries)
      .values({ id, webhook: webhook.id, ...message })
      .onConflictDoNothing();
    return only(await this.#db.sql.select().from(deliveries).where(eq(deliveries.id, id)));
  }

  /** Newest first. */
  list(webhook: string, { limit, offset }: Page): Promise<Delivery[]> {
    return this.#db.sql
      .select()
      .from(deliveries)
      .where(eq(deliveries.webhook, webhook))
      .orderBy(desc(deliveries.position))
      .limit(limit)
      .offset(offset);
  }

  async prune(): Promise<void> {
    await this.#db.sql.delete(deliveries).where(lt(deliveries.deliveredAt, fromNow(-keepMs)));
  }
}

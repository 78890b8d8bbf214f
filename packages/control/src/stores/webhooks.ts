import type { Page } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { and, desc, eq, getTableColumns, isNotNull, lt, lte, min, sql } from "drizzle-orm";
import { found, fromNow, msUntil, now, only, Store } from "../database.ts";
import { bodyOf } from "../moves/events.ts";
import { deliveries, webhooks } from "../schema/api.ts";

type Row = typeof webhooks.$inferSelect;
export type Webhook = Omit<Row, "sealedUrl" | "sealedSecret"> & { pending: number; lastError: string | null };
type Address = { url: string; secret: string };
type Settings = Address & Pick<Row, "events" | "keyspace" | "timeoutMs">;
/** `open` throws if this process has another key than the one that sealed the address. */
export type Receiver = Pick<Row, "name" | "timeoutMs"> & { open(): Address };

const { sealedUrl: _url, sealedSecret: _secret, ...plain } = getTableColumns(webhooks);
const undelivered = sql`from ${deliveries} d where d.webhook = webhooks.id and d.next_attempt_at is not null`;
const shown = {
  ...plain,
  pending: sql<number>`(select count(*)::integer ${undelivered})`,
  lastError: sql<string | null>`(select d.last_error ${undelivered} order by d.id limit 1)`,
};

/** The subscriptions to moves' events. */
export class Webhooks extends Store {
  readonly deliveries = new Deliveries(this.db);

  /** Idempotent by id. */
  async create(id: string, { name, url, secret, ...rest }: Settings & { name: string }): Promise<Webhook> {
    await this.db.sql
      .insert(webhooks)
      .values({ id, name, ...rest, ...this.#sealUrl(id, url), ...this.#sealSecret(id, secret) })
      .onConflictDoNothing();
    const webhook = await this.get(name);
    if (webhook.id === id) return webhook;
    throw new ReshardError("webhook-exists", `There is already a webhook named ${name}`);
  }

  async change(name: string, { url, secret, ...rest }: Partial<Settings>): Promise<Webhook> {
    const { id } = await this.get(name);
    await this.db.sql
      .update(webhooks)
      .set({
        ...rest,
        origin: webhooks.origin,
        ...(url && this.#sealUrl(id, url)),
        ...(secret && this.#sealSecret(id, secret)),
      })
      .where(eq(webhooks.id, id));
    if (url || secret) await this.deliveries.hurry(id);
    return this.get(name);
  }

  async get(name: string): Promise<Webhook> {
    const rows = await this.db.sql.select(shown).from(webhooks).where(eq(webhooks.name, name));
    return found(rows, "unknown-webhook", `There is no webhook named ${name}`);
  }

  list(): Promise<Webhook[]> {
    return this.db.sql.select(shown).from(webhooks).orderBy(webhooks.name);
  }

  async remove(name: string): Promise<Webhook> {
    const webhook = await this.get(name);
    await this.db.sql.delete(webhooks).where(eq(webhooks.id, webhook.id));
    return webhook;
  }

  /** undefined if it has been removed. */
  async receiver(id: string): Promise<Receiver | undefined> {
    const [row] = await this.db.sql.select().from(webhooks).where(eq(webhooks.id, id));
    if (!row) return undefined;
    const { name, timeoutMs } = row;
    const open = (sealed: string) => this.db.secrets.open(`webhook ${id}`, sealed);
    return { name, timeoutMs, open: () => ({ url: open(row.sealedUrl), secret: open(row.sealedSecret) }) };
  }

  #sealUrl(id: string, url: string) {
    return { origin: new URL(url).origin, sealedUrl: this.db.secrets.seal(`webhook ${id}`, url) };
  }

  #sealSecret(id: string, secret: string) {
    return { sealedSecret: this.db.secrets.seal(`webhook ${id}`, secret) };
  }
}

export type Delivery = typeof deliveries.$inferSelect;

const backoff = { firstMs: 1000, maxMs: 300_000 };
const keepMs = 7 * 86_400_000;
const pending = isNotNull(deliveries.nextAttemptAt);
const due = lte(deliveries.nextAttemptAt, now);

/** The messages of the webhooks. Each stays until it has been delivered. */
export class Deliveries extends Store {
  /** The webhooks that have something to send, by id, and when the first of that is due. */
  pending(): Promise<{ subject: string; inMs: number }[]> {
    return this.db.sql
      .select({ subject: deliveries.webhook, inMs: msUntil(min(deliveries.nextAttemptAt)) })
      .from(deliveries)
      .where(pending)
      .groupBy(deliveries.webhook);
  }

  /** Counts an attempt at the oldest message that is due, and returns that. Call it with the webhook's lease. */
  async beginAttempt(webhook: string): Promise<Delivery | undefined> {
    const oldest = this.db.sql
      .select({ id: deliveries.id })
      .from(deliveries)
      .where(and(eq(deliveries.webhook, webhook), due))
      .orderBy(deliveries.position)
      .limit(1);
    const [begun] = await this.db.sql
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
    await this.db.sql
      .update(deliveries)
      .set({ ...outcome, lastError: error })
      .where(
        and(eq(deliveries.id, id), pending, error === null ? undefined : eq(deliveries.attempts, attempts)),
      );
  }

  /** Makes all that is pending due now. */
  async hurry(webhook: string): Promise<void> {
    await this.db.sql
      .update(deliveries)
      .set({ nextAttemptAt: now })
      .where(and(eq(deliveries.webhook, webhook), pending));
  }

  async addTest(webhook: { id: string; name: string }, id: string): Promise<Delivery> {
    const message = { type: "webhook.test", body: bodyOf("webhook.test", { webhook: webhook.name }) };
    await this.db.sql
      .insert(deliveries)
      .values({ id, webhook: webhook.id, ...message })
      .onConflictDoNothing();
    return only(await this.db.sql.select().from(deliveries).where(eq(deliveries.id, id)));
  }

  /** Newest first. */
  list(webhook: string, { limit, offset }: Page): Promise<Delivery[]> {
    return this.db.sql
      .select()
      .from(deliveries)
      .where(eq(deliveries.webhook, webhook))
      .orderBy(desc(deliveries.position))
      .limit(limit)
      .offset(offset);
  }

  async prune(): Promise<void> {
    await this.db.sql.delete(deliveries).where(lt(deliveries.deliveredAt, fromNow(-keepMs)));
  }
}

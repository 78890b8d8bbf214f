import { ReshardError } from "@reshard/shardmap";
import { eq, getTableColumns, sql } from "drizzle-orm";
import type { Database } from "../database.ts";
import { deliveries, webhooks } from "../schema/webhooks.ts";
import type { Secrets } from "../secrets.ts";
import { Deliveries } from "./deliveries.ts";

export type { Delivery } from "./deliveries.ts";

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
export class Webhooks {
  readonly deliveries: Deliveries;
  readonly #db: Database;
  readonly #secrets: Secrets;

  constructor(db: Database, secrets: Secrets) {
    this.#db = db;
    this.#secrets = secrets;
    this.deliveries = new Deliveries(db);
  }

  /** Idempotent by id. */
  async create(id: string, { name, url, secret, ...rest }: Settings & { name: string }): Promise<Webhook> {
    await this.#db.sql
      .insert(webhooks)
      .values({ id, name, ...rest, ...this.#sealUrl(id, url), ...this.#sealSecret(id, secret) })
      .onConflictDoNothing();
    const webhook = await this.get(name);
    if (webhook.id === id) return webhook;
    throw new ReshardError(
      "webhook-exists",
      `There is already a webhook named ${name}`,
      "Choose another name, or change that one with `reshard webhook set`.",
    );
  }

  async change(name: string, { url, secret, ...rest }: Partial<Settings>): Promise<Webhook> {
    const { id } = await this.get(name);
    await this.#db.sql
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
    const [webhook] = await this.#db.sql.select(shown).from(webhooks).where(eq(webhooks.name, name));
    if (webhook) return webhook;
    throw new ReshardError(
      "unknown-webhook",
      `There is no webhook named ${name}`,
      "List the webhooks with `reshard webhook list`.",
    );
  }

  list(): Promise<Webhook[]> {
    return this.#db.sql.select(shown).from(webhooks).orderBy(webhooks.name);
  }

  async remove(name: string): Promise<Webhook> {
    const webhook = await this.get(name);
    await this.#db.sql.delete(webhooks).where(eq(webhooks.id, webhook.id));
    return webhook;
  }

  /** undefined if it has been removed. */
  async receiver(id: string): Promise<Receiver | undefined> {
    const [row] = await this.#db.sql.select().from(webhooks).where(eq(webhooks.id, id));
    if (!row) return undefined;
    const { name, timeoutMs } = row;
    const open = (sealed: string) => this.#secrets.open(`webhook ${id}`, sealed);
    return { name, timeoutMs, open: () => ({ url: open(row.sealedUrl), secret: open(row.sealedSecret) }) };
  }

  #sealUrl(id: string, url: string) {
    return { origin: new URL(url).origin, sealedUrl: this.#secrets.seal(`webhook ${id}`, url) };
  }

  #sealSecret(id: string, secret: string) {
    return { sealedSecret: this.#secrets.seal(`webhook ${id}`, secret) };
  }
}

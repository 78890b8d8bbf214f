import { driverError } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { and, eq } from "drizzle-orm";
import type { Logger } from "pino";
import { Audit } from "./audit/index.ts";
import { Balancers } from "./balancers/index.ts";
import { Database } from "./database.ts";
import { Feeds } from "./feeds.ts";
import { Holds } from "./holds/index.ts";
import { Homes } from "./homes.ts";
import { IdempotencyKeys } from "./idempotency.ts";
import { Keyspaces } from "./keyspaces.ts";
import { Lease } from "./lease.ts";
import { LeaseSession } from "./lease-session.ts";
import { Locks } from "./locks.ts";
import { Migrations } from "./migrations/index.ts";
import { takeable } from "./move-rows.ts";
import { Moves } from "./moves.ts";
import { Nodes } from "./nodes.ts";
import { Overview } from "./overview.ts";
import { Plans } from "./plans/index.ts";
import { type Protection, protectNodes } from "./protection.ts";
import { MoveQueue } from "./queue.ts";
import { queueBackend } from "./queue-backend.ts";
import { Recovery } from "./recovery.ts";
import { type Closable, repeat } from "./repeat.ts";
import { moves } from "./schema/moves.ts";
import { Secrets } from "./secrets.ts";
import { Sidecars } from "./sidecars/index.ts";
import { Stats } from "./stats/index.ts";
import { Webhooks } from "./webhooks/index.ts";

export interface ControlSettings {
  databaseUrl: string;
  secretKey: string;
  redisUrl?: string | undefined;
}

export class Control {
  readonly nodes: Nodes;
  readonly keyspaces: Keyspaces;
  readonly moves: Moves;
  readonly feeds: Feeds;
  readonly homes: Homes;
  readonly recovery: Recovery;
  readonly idempotencyKeys: IdempotencyKeys;
  readonly plans: Plans;
  readonly stats: Stats;
  readonly balancers: Balancers;
  readonly holds: Holds;
  readonly sidecars: Sidecars;
  readonly webhooks: Webhooks;
  readonly migrations: Migrations;
  readonly audit: Audit;
  readonly overview: Overview;
  readonly locks: Locks;
  readonly #db: Database;
  readonly #queue: MoveQueue;
  #protecting = false;

  constructor(db: Database, secrets: Secrets, queue: MoveQueue) {
    this.#db = db;
    this.#queue = queue;
    this.locks = new Locks(db.url);
    this.nodes = new Nodes(db, secrets);
    this.keyspaces = new Keyspaces(db);
    this.moves = new Moves(db, queue);
    this.feeds = new Feeds(db, queue, this.keyspaces, this.moves);
    this.homes = new Homes(db);
    this.recovery = new Recovery(db);
    this.plans = new Plans(db);
    this.stats = new Stats(db);
    this.balancers = new Balancers(db);
    this.holds = new Holds(db);
    this.sidecars = new Sidecars(db);
    this.webhooks = new Webhooks(db, secrets);
    this.migrations = new Migrations(db);
    this.audit = new Audit(db);
    this.overview = new Overview(db);
    this.idempotencyKeys = new IdempotencyKeys(db, secrets);
  }

  nodeAddress(name: string): Promise<{ name: string; url: string }> {
    return this.nodes.address(name);
  }

  /** Holds the fleet's lock, which urgent requests need too. `use` must not wait for a node. See `Locks`. */
  exclusively<T>(use: () => Promise<T>): Promise<T> {
    return this.locks.hold({ on: "fleet", purpose: "a change in the control database" }, () => use());
  }

  consume(run: (moveId: string) => Promise<void>): Closable {
    return this.#queue.consume(run);
  }

  /** null if the move is finished, not runnable, or held by a live lease. */
  async takeMove(id: string): Promise<Lease | null> {
    // Many wake-ups find nothing to do, and need not cost a connection.
    if ((await this.#takeable(id)).length === 0) return null;
    const session = await LeaseSession.take(this.#db.url, id);
    return session && new Lease(session, this.#queue);
  }

  reconcile(log: Logger): Closable {
    return repeat("the reconciler", 250, log, async () => {
      for (const move of await this.#takeable()) this.#queue.wake(move);
    });
  }

  /** Every service calls this. A process that runs two protects the nodes once. */
  protectNodes(protections: Protection[], log: Logger): Closable {
    if (this.#protecting) return { close: async () => {} };
    this.#protecting = true;
    const protection = protectNodes(this.#db, this.nodes, protections, log);
    return {
      close: () => {
        this.#protecting = false;
        return protection.close();
      },
    };
  }

  async ping(): Promise<void> {
    await this.#db.pool.query("select");
  }

  async close(): Promise<void> {
    this.keyspaces.close();
    this.locks.close();
    await this.#queue.close();
    await this.#db.pool.end();
  }

  #takeable(id?: string) {
    return this.#db.sql
      .select({ id: moves.id, attempt: moves.attempt })
      .from(moves)
      .where(and(id ? eq(moves.id, id) : undefined, takeable));
  }
}

/** Migrates the control database. Safe when many processes start at once. */
export async function openControl(settings: ControlSettings, log: Logger): Promise<Control> {
  const secrets = new Secrets(settings.secretKey);
  const db = new Database(settings.databaseUrl);
  try {
    const fleet = await db.migrate();
    // With a wrong key this process would take moves only to fail them.
    await new Nodes(db, secrets).addresses();
    const queue = await MoveQueue.open(queueBackend(`reshard-${fleet}`, db, settings.redisUrl), log);
    return new Control(db, secrets, queue);
  } catch (error) {
    await db.pool.end();
    if (error instanceof ReshardError) throw error;
    const { message, code } = driverError(error);
    throw new ReshardError(
      "control-unavailable",
      `Cannot set up the control database: ${message || code}`,
      "Check RESHARD_DATABASE_URL. The database must exist, and its role needs CREATE on it.",
    );
  }
}

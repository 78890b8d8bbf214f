import { driverError } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { Audit } from "./audit/index.ts";
import { Balancers } from "./balancers/index.ts";
import type { Changes } from "./changes.ts";
import { Database } from "./database.ts";
import { Feeds } from "./feeds.ts";
import { Holds } from "./holds/index.ts";
import { Homes } from "./homes.ts";
import { IdempotencyKeys } from "./idempotency.ts";
import { Keyspaces } from "./keyspaces.ts";
import { Locks } from "./locks.ts";
import { Migrations } from "./migrations.ts";
import { Moves } from "./moves.ts";
import { Nodes } from "./nodes.ts";
import { Operations } from "./operations/index.ts";
import { Leases } from "./operations/leases.ts";
import { Overview } from "./overview.ts";
import { Plans } from "./plans/index.ts";
import { type QueueOptions, WakeQueue } from "./queue.ts";
import { Rates } from "./rates.ts";
import { Recovery } from "./recovery.ts";
import { Secrets } from "./secrets.ts";
import { Sidecars } from "./sidecars/index.ts";
import { Stats } from "./stats/index.ts";
import { Surveys } from "./surveys.ts";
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
  readonly rates: Rates;
  readonly stats: Stats;
  readonly surveys: Surveys;
  readonly balancers: Balancers;
  readonly holds: Holds;
  readonly sidecars: Sidecars;
  readonly webhooks: Webhooks;
  readonly migrations: Migrations;
  readonly audit: Audit;
  readonly overview: Overview;
  readonly locks: Locks;
  readonly operations: Operations;
  readonly leases: Leases;
  readonly changes: Changes;
  /** Joins the queue, as each runner does. */
  readonly openQueue: (options: QueueOptions, log: Logger) => Promise<WakeQueue>;
  readonly #db: Database;

  constructor(db: Database, secrets: Secrets, queue: { fleet: string; redisUrl: string | undefined }) {
    this.#db = db;
    this.changes = db.changes;
    this.openQueue = (options, log) => WakeQueue.open({ db, ...queue }, options, log);
    this.operations = new Operations(db, secrets);
    this.leases = new Leases(db);
    this.locks = new Locks(db);
    this.nodes = new Nodes(db, secrets);
    this.keyspaces = new Keyspaces(db);
    this.moves = new Moves(db);
    this.feeds = new Feeds(db);
    this.homes = new Homes(db);
    this.recovery = new Recovery(db);
    this.plans = new Plans(db);
    this.rates = new Rates(this.moves, this.plans);
    this.stats = new Stats(db);
    this.surveys = new Surveys(db);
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

  /** Deletes the rows that have outlived their use. */
  async prune(): Promise<void> {
    const { operations, leases, audit, sidecars, webhooks } = this;
    for (const table of [operations, leases, audit, sidecars, webhooks.deliveries]) await table.prune();
  }

  async ping(): Promise<void> {
    await this.#db.pool.query("select");
  }

  close(): Promise<void> {
    return this.#db.close();
  }
}

/** Migrates the control database. Safe when many processes start at once. */
export async function openControl(settings: ControlSettings): Promise<Control> {
  const secrets = new Secrets(settings.secretKey);
  const db = new Database(settings.databaseUrl);
  try {
    const fleet = await db.migrate();
    // With a wrong key this process would take moves only to fail them.
    await new Nodes(db, secrets).addresses();
    return new Control(db, secrets, { fleet, redisUrl: settings.redisUrl });
  } catch (error) {
    await db.close();
    if (error instanceof ReshardError) throw error;
    const { message, code } = driverError(error);
    throw new ReshardError(
      "control-unavailable",
      `Cannot set up the control database: ${message || code}`,
      "Check RESHARD_DATABASE_URL. The database must exist, and its role needs CREATE on it.",
    );
  }
}

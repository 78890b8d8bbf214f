import { driverError } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { Database, Store } from "./database.ts";
import { Locks } from "./locks.ts";
import { Moves } from "./moves/index.ts";
import { Overview } from "./moves/overview.ts";
import { Rates } from "./moves/rates.ts";
import { Recovery } from "./moves/recovery.ts";
import { Feeds } from "./moves/reference-streams.ts";
import { Operations } from "./operations/index.ts";
import { Leases } from "./operations/leases.ts";
import { openQueue, type QueueOptions, type WakeQueue } from "./queue.ts";
import { Secrets } from "./secrets.ts";
import { Audit } from "./stores/audit.ts";
import { Balancers } from "./stores/balancers.ts";
import { Holds } from "./stores/holds.ts";
import { IdempotencyKeys } from "./stores/idempotency.ts";
import { Homes, Keyspaces } from "./stores/keyspaces.ts";
import { Migrations } from "./stores/migrations.ts";
import { Nodes } from "./stores/nodes.ts";
import { Plans } from "./stores/plans.ts";
import { Sidecars } from "./stores/sidecars.ts";
import { Stats, Surveys } from "./stores/stats.ts";
import { Webhooks } from "./stores/webhooks.ts";

export interface ControlSettings {
  databaseUrl: string;
  secretKey: string;
  redisUrl?: string | undefined;
}

/** The control database: a store for each of its parts, and the locks, leases, notifications and queue built on it. */
export class Control extends Store {
  readonly nodes = new Nodes(this.db);
  readonly keyspaces = new Keyspaces(this.db);
  readonly homes = new Homes(this.db);
  readonly moves = new Moves(this.db);
  readonly feeds = new Feeds(this.db);
  readonly recovery = new Recovery(this.db);
  readonly overview = new Overview(this.db);
  readonly plans = new Plans(this.db);
  readonly rates = new Rates(this.moves, this.plans);
  readonly stats = new Stats(this.db);
  readonly surveys = new Surveys(this.db);
  readonly balancers = new Balancers(this.db);
  readonly holds = new Holds(this.db);
  readonly sidecars = new Sidecars(this.db);
  readonly webhooks = new Webhooks(this.db);
  readonly migrations = new Migrations(this.db);
  readonly audit = new Audit(this.db);
  readonly idempotencyKeys = new IdempotencyKeys(this.db);

  readonly operations = new Operations(this.db);
  readonly leases = new Leases(this.db);
  readonly locks = new Locks(this.db);
  readonly changes = this.db.changes;
  /** Joins the queue, as each runner does. */
  readonly openQueue: (options: QueueOptions, log: Logger) => Promise<WakeQueue>;

  constructor(db: Database, queue: { fleet: string; redisUrl: string | undefined }) {
    super(db);
    this.openQueue = (options, log) => openQueue({ db, ...queue }, options, log);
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
    await this.db.pool.query("select");
  }

  close(): Promise<void> {
    return this.db.close();
  }
}

/** Migrates the control database. Safe when many processes start at once. */
export async function openControl(settings: ControlSettings): Promise<Control> {
  const db = new Database(settings.databaseUrl, new Secrets(settings.secretKey));
  try {
    const fleet = await db.migrate();
    // With a wrong key this process would take moves only to fail them.
    await new Nodes(db).addresses();
    return new Control(db, { fleet, redisUrl: settings.redisUrl });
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

import { setTimeout as sleep } from "node:timers/promises";
import {
  findHolders,
  ident,
  isLockTimeout,
  literal,
  messageOf,
  one,
  outlastUntil,
  type Queryable,
  readDeadlockTimeout,
  sqlState,
  transaction,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import {
  isInstalled,
  LOCK_SCHEMA,
  latestFormat,
  type NodeMigration,
  readFormat,
  readNodeMigrations,
} from "./format.ts";

const FIRST_LOCK_TIMEOUT_MS = 20;
const MAX_LOCK_TIMEOUT_MS = 200;
const RETRY_FOR_MS = 8000;
const INSUFFICIENT_PRIVILEGE = "42501";
const DEADLOCK_DETECTED = "40P01";

const ON_OWN_TABLES = `locktype = 'relation' and relation in (
  select oid from pg_class where relnamespace = to_regnamespace('reshard') and relname <> 'format')`;

interface UpgradeOptions {
  /** By default this release's. */
  migrations?: NodeMigration[];
  /** For how long a migration that cannot get its locks is tried again. */
  retryForMs?: number;
}

/**
 * Brings a node's `reshard` schema to this release's format while the application runs. Call it outside a
 * transaction, before using the schema. False if the node has no such schema: this installs nothing.
 */
export async function upgradeNode(client: Queryable, options: UpgradeOptions = {}): Promise<boolean> {
  const { migrations = await readNodeMigrations(), retryForMs = RETRY_FOR_MS } = options;
  const latest = latestFormat(migrations);
  try {
    for (;;) {
      const format = await readFormat(client);
      if (format === 0 || format === latest) return format > 0;
      const next = migrations.find((migration) => migration.format > format);
      if (!next) throw newerFormat(format, latest);
      const { owner, standby } = await readServer(client);
      // A standby gets the migrations from its primary.
      if (standby) return true;
      await applyWithRetries(client, format, migrationSql(format, next), owner, retryForMs);
    }
  } catch (error) {
    throw sqlState(error) === INSUFFICIENT_PRIVILEGE ? await denied(client, error) : error;
  }
}

function readServer(client: Queryable) {
  return one<{ owner: string; role: string; database: string; standby: boolean }>(
    client,
    `select pg_get_userbyid(nspowner) as owner, current_user as role, current_database() as database,
            pg_is_in_recovery() as standby
     from pg_namespace where nspname = 'reshard'`,
  );
}

/** Does nothing if another process has applied the migration since `format` was read. */
function migrationSql(format: number, next: NodeMigration): string {
  return `do ${literal(`begin
    update reshard.format set version = ${next.format} where version = ${format};
    if found then execute ${literal(next.sql)}; end if;
  end`)}`;
}

/**
 * Writers queue behind a statement that waits for a table lock. So each try waits briefly, and the next is made
 * only when the transactions that were in the way have ended: a long one costs the writers one short wait.
 */
async function applyWithRetries(
  client: Queryable,
  format: number,
  sql: string,
  owner: string,
  retryForMs: number,
): Promise<void> {
  const deadline = AbortSignal.timeout(retryForMs);
  // A writer that waits behind the migration looks for a deadlock after deadlock_timeout. By then it has given way.
  const maxTimeoutMs = Math.min(MAX_LOCK_TIMEOUT_MS, (await readDeadlockTimeout(client)) / 5);
  const isPending = async () => (await readFormat(client)) === format;
  const findBlockers = async () => ((await isPending()) ? findHolders(client, ON_OWN_TABLES) : []);
  let blocker = "other transactions";

  for (let wantedMs = FIRST_LOCK_TIMEOUT_MS; !deadline.aborted; wantedMs *= 1.5) {
    const timeoutMs = Math.ceil(Math.min(wantedMs, maxTimeoutMs));
    if (await tryMigration(client, sql, owner, timeoutMs)) return;
    blocker = (await outlastUntil(findBlockers, deadline)) ?? "other transactions";
    await sleep(3 * timeoutMs);
    if (!(await isPending())) return;
  }
  const { database } = await readServer(client);
  throw new ReshardError(
    "node-upgrade-blocked",
    `The reshard schema of database ${ident(database)} cannot be upgraded from format ${format} while it is in use by ${blocker}.`,
  );
}

/** One message, and so one transaction: a process that freezes cannot be holding its locks. */
async function tryMigration(client: Queryable, sql: string, owner: string, timeoutMs: number) {
  try {
    // The owner's SECURITY DEFINER functions must be able to use whatever is made. And a commit that waits for a
    // standby keeps its locks, while a migration that is lost in a failover is only applied again.
    await client.query(
      `set local role ${ident(owner)}; set local synchronous_commit = local; set local lock_timeout = ${timeoutMs};
       select ${LOCK_SCHEMA}; ${sql}`,
    );
    return true;
  } catch (error) {
    if (isLockTimeout(error) || sqlState(error) === DEADLOCK_DETECTED) return false;
    throw error;
  }
}

function newerFormat(format: number, latest: number): ReshardError {
  return new ReshardError(
    "node-format-unknown",
    `The node's reshard schema has format ${format}, and this release knows format ${latest}.`,
  );
}

async function denied(client: Queryable, cause: unknown): Promise<ReshardError> {
  const { owner, role, database } = await readServer(client);
  return new ReshardError(
    "missing-privilege",
    `The reshard schema of database ${ident(database)} belongs to role ${ident(owner)}, and role ${ident(role)} cannot keep it up to date: ${messageOf(cause)}.`,
    owner === role
      ? "Grant the role what it lacks, and try again."
      : `Run GRANT ${ident(owner)} TO ${ident(role)} there, or give the node a URL with role ${ident(owner)}.`,
    { cause },
  );
}

/**
 * Installs or upgrades the `reshard` schema if need be, and runs `work` in a transaction, one caller at a time.
 * An installation ends as that transaction does. An upgrade commits before it, so that `work` holds none of its locks.
 */
export async function withInstalled<T>(
  client: Queryable,
  work: () => Promise<T>,
  end: "commit" | "rollback" = "commit",
): Promise<T> {
  await upgradeNode(client);
  return transaction(
    client,
    async () => {
      if (!(await isInstalled(client))) await install(client);
      return work();
    },
    { begin: `begin; select ${LOCK_SCHEMA}`, end },
  );
}

export async function installNode(client: Queryable): Promise<void> {
  if (!(await upgradeNode(client))) await withInstalled(client, async () => {});
}

async function install(client: Queryable): Promise<void> {
  const migrations = await readNodeMigrations();
  for (const { sql } of migrations) await client.query(sql);
  await client.query("update reshard.format set version = $1", [latestFormat(migrations)]);
}

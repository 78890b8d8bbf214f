import { type Queryable, transaction } from "@reshard/postgres";
import { isInstalled, LOCK_SCHEMA } from "./format.ts";
import { latestFormat, readNodeMigrations } from "./migration-files.ts";
import { upgradeNode } from "./upgrade.ts";

export { isInstalled, upgradeNode };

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

import { ReshardError } from "@reshard/shardmap";
import { one, type Queryable, transaction } from "../sql.ts";
import { readNodeMigrations } from "./migration-files.ts";

export async function isInstalled(client: Queryable): Promise<boolean> {
  // A query, unlike to_regclass, sees what another session committed while this one waited for a lock.
  const { found } = await one<{ found: boolean }>(
    client,
    `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                    where n.nspname = 'reshard' and c.relname = 'format') as found`,
  );
  return found;
}

/** Installs the `reshard` schema if need be, and runs `work` in the same transaction, one caller at a time. */
export function withInstalled<T>(
  client: Queryable,
  work: () => Promise<T>,
  end: "commit" | "rollback" = "commit",
): Promise<T> {
  const begin = "begin; select pg_advisory_xact_lock(hashtextextended('reshard install', 0))";
  return transaction(
    client,
    async () => {
      await applyMigrations(client);
      return work();
    },
    { begin, end },
  );
}

export function installNode(client: Queryable): Promise<void> {
  return withInstalled(client, async () => {});
}

async function applyMigrations(client: Queryable): Promise<void> {
  const migrations = await readNodeMigrations();
  const latest = Math.max(...migrations.map(({ format }) => format));
  const { version } = (await isInstalled(client))
    ? await one<{ version: number }>(client, "select version from reshard.format")
    : { version: 0 };
  if (version === latest) return;
  if (version > latest) {
    throw new ReshardError(
      "node-format-unknown",
      `The node's reshard schema has format ${version}, and this release knows format ${latest}.`,
      "Run the release of reshard that last worked on this node, or a later one.",
    );
  }
  for (const { format, sql } of migrations) if (format > version) await client.query(sql);
  await client.query("update reshard.format set version = $1", [latest]);
}

import { readdir, readFile } from "node:fs/promises";
import { exists, one, type Queryable } from "@reshard/postgres";

/** Taken by every transaction that makes, changes or drops the objects of the `reshard` schema. No writer takes it. */
export const LOCK_SCHEMA = "pg_advisory_xact_lock(hashtextextended('reshard install', 0))";

export function isInstalled(client: Queryable): Promise<boolean> {
  // A query, unlike to_regclass, sees what another session committed while this one waited for a lock.
  return exists(
    client,
    "select from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = 'reshard' and c.relname = 'format'",
  );
}

/** The number of the last migration that the node has had, or 0 if it has no `reshard` schema. */
export async function readFormat(client: Queryable): Promise<number> {
  if (!(await isInstalled(client))) return 0;
  return (await one<{ version: number }>(client, "select version from reshard.format")).version;
}

/** The files of `migrations/` whose names start with one number. A released file is never edited. */
export interface NodeMigration {
  /** That number, which `reshard.format` holds once they have run. */
  format: number;
  sql: string;
}

const FOLDER = new URL("migrations/", import.meta.url);
let cached: NodeMigration[] | undefined;

/** The scripts that make the `reshard` schema on a node, in the order in which they run. */
export async function readNodeMigrations(): Promise<NodeMigration[]> {
  cached ??= await readFolder();
  return cached;
}

export function latestFormat(migrations: NodeMigration[]): number {
  return Math.max(...migrations.map(({ format }) => format));
}

async function readFolder(): Promise<NodeMigration[]> {
  const names = (await readdir(FOLDER)).filter((name) => /^\d{4}_.+\.sql$/.test(name)).sort();
  const read = (name: string) => readFile(new URL(name, FOLDER), "utf8");
  const revokeDefaults = await readFile(new URL("revoke-defaults.sql", import.meta.url), "utf8");
  return Promise.all(
    [...Map.groupBy(names, (name) => Number.parseInt(name, 10))].map(async ([format, files]) => ({
      format,
      sql: [...(await Promise.all(files.map(read))), ...(format > 1 ? [revokeDefaults] : [])].join("\n"),
    })),
  );
}

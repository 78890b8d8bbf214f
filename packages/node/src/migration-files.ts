import { readdir, readFile } from "node:fs/promises";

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

import { readdir, readFile } from "node:fs/promises";

/** One file of `migrations/`. A released file is never edited: a change gets a new number. */
export interface NodeMigration {
  /** The number that the file's name starts with. Files that share one run in the order of their names. */
  format: number;
  name: string;
  sql: string;
}

const FOLDER = new URL("migrations/", import.meta.url);
let cached: NodeMigration[] | undefined;

/** The scripts that make the `reshard` schema on a node, in the order in which they run. */
export async function readNodeMigrations(): Promise<NodeMigration[]> {
  cached ??= await readFolder();
  return cached;
}

async function readFolder(): Promise<NodeMigration[]> {
  const names = (await readdir(FOLDER)).filter((name) => /^\d{4}_.+\.sql$/.test(name)).sort();
  return Promise.all(
    names.map(async (name) => ({
      format: Number.parseInt(name, 10),
      name,
      sql: await readFile(new URL(name, FOLDER), "utf8"),
    })),
  );
}

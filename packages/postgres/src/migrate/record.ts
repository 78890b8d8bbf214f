import { ReshardError } from "@reshard/shardmap";
import { ident, literal, type Queryable, rows } from "../sql.ts";
import { checksumOf, type Migration } from "./migration.ts";

/**
 * What a shard has is written into the body of a function in its own schema. As part of the definition, the
 * record commits with the DDL, and goes wherever that goes: with a move, a rollback, a dump or a new node.
 */
const RECORD = "reshard_migrations";
const QUOTE = "$json$";

export interface Entry {
  name: string;
  /** Of the file, or while it is unfinished, of the steps that have begun. */
  checksum: string;
  at: string;
  /** Only while it is unfinished: how many steps are done. */
  steps?: number;
  /** The next step, which has no transaction, may have run. This is what it found before. */
  found?: string[];
}

/** By schema. The body is read and never run, as its owner could have changed it. */
export async function readRecords(client: Queryable, schemas: string[]): Promise<Map<string, Entry[]>> {
  const found = await rows<{ schema: string; body: string }>(
    client,
    `select nspname as schema, prosrc as body from pg_proc join pg_namespace n on n.oid = pronamespace
     where proname = $2 and pronargs = 0 and nspname = any($1::text[]) order by 1`,
    [schemas, RECORD],
  );
  return new Map(found.map(({ schema, body }) => [schema, parseRecord(schema, body)]));
}

/** The one record that the schemas share. */
export async function readRecord(client: Queryable, schemas: string[]): Promise<Entry[]> {
  return [...(await readRecords(client, schemas)).values()][0] ?? [];
}

function parseRecord(schema: string, body: string): Entry[] {
  try {
    return JSON.parse(body.split(QUOTE)[1] ?? "").map((entry: Entry) => entry);
  } catch {
    throw new ReshardError(
      "migration-record-damaged",
      `Function ${schema}.${RECORD}() is not a record of migrations.`,
    );
  }
}

export async function writeRecord(client: Queryable, schemas: string[], owner: string, entries: Entry[]) {
  const [schema = schemas[0]] = (await readRecords(client, schemas)).keys();
  if (schema === undefined) {
    const hint = "Make the layout's schema in the first file, and write each table's name as schema.table.";
    throw new ReshardError("unknown-table", "No schema of the layout's tables exists.", hint);
  }
  const name = `${ident(schema, RECORD)}()`;
  const json = JSON.stringify(entries).replaceAll("$", "\\u0024");
  await client.query(
    `create or replace function ${name} returns json language sql as ${literal(`select ${QUOTE}${json}${QUOTE}::json`)};
     alter function ${name} owner to ${ident(owner)}`,
  );
}

/** The record of a migration of which `steps` are done. */
export function entryOf(migration: Migration, steps: number, found?: string[]): Entry {
  const { name } = migration;
  const at = new Date().toISOString();
  if (steps >= migration.steps.length) return { name, checksum: migration.checksum, at };
  // What has not run yet may still be corrected.
  const begun = migration.steps.slice(0, found ? steps + 1 : steps).flat();
  return {
    name,
    checksum: checksumOf(begun.map(({ sql }) => sql).join(";")),
    at,
    steps,
    ...(found && { found }),
  };
}

export function statusOf(migration: Migration, entry: Entry | undefined): "pending" | "applied" | "changed" {
  if (!entry) return "pending";
  const { checksum, steps = migration.steps.length, found } = entry;
  if (checksum !== entryOf(migration, steps, found).checksum) return "changed";
  return entry.steps === undefined ? "applied" : "pending";
}

import { type KeyType, keyTypesOf, ReshardError, type ShardKey, traitsOf } from "@reshard/shardmap";
import pg from "pg";
import { z } from "zod";
import { keyParts } from "../core/locator.ts";
import { parseOrRefuse } from "../core/options.ts";
import type { Router } from "../router.ts";
import { columnSchema } from "../scatter/source.ts";

export interface TableOptions {
  /** The tables' schema, if it is not on the search path. Leave it out in the `schemas` layout. */
  schema?: string;
}

export interface TableSqlOptions extends TableOptions {
  /** In the `rows` layout, the types of the keyspace's key, as in the map's `layout.keyTypes`. */
  keyTypes?: readonly KeyType[];
}

/** A key as it comes back from a table: a text, or for a compound key a list of them. */
export type StoredKey = string | string[];

/** Whatever isolation the application defaults to, these protocols need each statement to see the latest commits. */
export const READ_COMMITTED = { isolation: "read committed" } as const;

/** How many rows a sweep reads at a time. */
const BATCH = 200;

const SQL_TYPES: Record<string, string> = {
  integer: "bigint",
  text: "text",
  uuid: "uuid",
  time: "timestamptz",
};

export const parseOptions = <T>(schema: z.ZodType<T>, options: unknown): T =>
  parseOrRefuse(schema, options, "invalid-options", "Correct the options of the lookup or the outbox.");

const keyColumns = (width: number) =>
  Array.from({ length: width }, (_, i) => (i === 0 ? "shard_key" : `shard_key_${i + 1}`));

export function tableName(name: string, { schema }: TableOptions): string {
  return parseOptions(columnSchema.optional(), schema)
    ? `${pg.escapeIdentifier(schema as string)}.${name}`
    : name;
}

/** A table that starts with the shard key, which also starts its primary key. */
export function tableSql(name: string, columns: string, identity: string, options: TableSqlOptions): string {
  const types = parseOptions(z.array(z.enum(Object.keys(SQL_TYPES))).min(1), options.keyTypes ?? ["text"]);
  const key = keyColumns(types.length);
  return `create table ${tableName(name, options)} (
  ${key.map((column, i) => `${column} ${SQL_TYPES[types[i] as string]} not null`).join(", ")},
  ${columns},
  primary key (${key.join(", ")}, ${identity})
);
`;
}

/** What the lookup's and the outbox's statements need to know of a keyspace's key. It is always their first value. */
export class Store {
  readonly types: readonly KeyType[];
  /** The key's columns, and their values. */
  readonly columns: string;
  readonly values: string;
  readonly isKey: string;
  readonly #router: Router;
  readonly #key: string[];

  constructor(router: Router) {
    const { layout, keyspace } = router.map();
    const types = traitsOf(layout).sharesTables ? keyTypesOf(layout) : (["text"] as const);
    if (!types) {
      const hint = "Give the key one type in all tables, or keep these in a keyspace of their own.";
      throw new ReshardError(
        "invalid-options",
        `The key of ${keyspace} has different types in different tables`,
        hint,
      );
    }
    this.#router = router;
    this.#key = keyColumns(types.length);
    this.types = types;
    this.columns = this.#key.join(", ");
    this.values = types.map((type, i) => `($1::text[])[${i + 1}]::${SQL_TYPES[type]}`).join(", ");
    this.isKey = `(${this.columns}) = (${this.values})`;
  }

  /** The first value of a statement. A schema's tables have one key column, even for a compound key. */
  parts(key: ShardKey): string[] {
    return this.types.length > 1
      ? keyParts(key, this.types)
      : [keyParts(key, this.types[0] === "text" ? undefined : this.types).join(":")];
  }

  /** Reads across shards. Each row also has its key, as `key`. */
  scatter<Row>(columns: string, rest: string, values: unknown[]) {
    const key = `pg_catalog.json_build_array(${this.#key.map((column) => `to_json(${column}) #>> '{}'`)})::text as key`;
    const sql = `select ${this.columns}, ${key}, ${columns} from ${rest}`;
    return this.#router.scatter<Row & { key: string }>(sql, values, { key: this.#key });
  }

  /**
   * Whether `error` came of a key that has left the directory, which it can do only with no rows. A map that is
   * merely old gives the same error, so all shards are asked for the row.
   */
  async hasLeft(error: unknown, table: string, column: string, id: string): Promise<boolean> {
    if (!(error instanceof ReshardError) || error.code !== "unknown-key") return false;
    return (await this.scatter(column, `${table} where ${column} = $1`, [id]).count()) === 0;
  }

  /** Every row of a table that is older than `ms`, a page at a time. Each has an `id` that is unique for its key. */
  async *olderThan<Row>(ms: number, table: string, columns: string): AsyncGenerator<Row & { key: string }> {
    parseOptions(z.object({ olderThanMs: z.number().min(0) }), { olderThanMs: ms });
    const old = this.scatter<Row>(columns, `${table} where made_at <= now() - $1 * interval '1 ms'`, [ms]);
    let after: string | null = null;
    do {
      const page = await old.page({ orderBy: [...this.#key, "id"], limit: BATCH, after });
      yield* page.rows;
      after = page.next;
    } while (after);
  }
}

/** Reads a key that was stored as the JSON of its parts. */
export function storedKey(json: string): StoredKey {
  const parts: string[] = JSON.parse(json);
  return parts.length > 1 ? parts : (parts[0] as string);
}

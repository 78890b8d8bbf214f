import { randomBytes } from "node:crypto";
import { closeStatement, onMessages } from "@reshard/postgres/driver";
import { LRUCache } from "lru-cache";
import pg from "pg";

const MAX_STATEMENTS = 256;
const LIFETIME_MS = 10_000;

const { BOOL, INT2, INT4, INT8, UUID } = pg.types.builtins;
const THEIR_ARRAYS = [1000, 1005, 1007, 1016, 2951];
/**
 * PostgreSQL replans after DDL, but keeps the types that it first inferred for the parameters. These read a value
 * exactly or fail. Others may answer wrongly once the column is another type: a date drops the time, a real rounds,
 * and a text is compared to a citext with its case.
 */
const EXACT = new Set([BOOL, INT2, INT4, INT8, UUID, ...THEIR_ARRAYS]);

interface Entry {
  name: string;
  /** Whether the server has said that all its parameters are of EXACT types. */
  exact: boolean;
}

/** The names of the statements that the router has prepared on one connection. */
export class Prepared {
  readonly #entries: LRUCache<string, Entry>;
  #newest: Entry | undefined;

  constructor(client: pg.ClientBase) {
    this.#entries = new LRUCache({
      max: MAX_STATEMENTS,
      ttl: LIFETIME_MS,
      ttlResolution: 0,
      dispose: ({ name }) => closeStatement(client, name),
    });
    onMessages(client, {
      parameterDescription: ({ dataTypeIDs }) => {
        if (this.#newest) this.#newest.exact = dataTypeIDs.every((type) => EXACT.has(type));
        this.#newest = undefined;
      },
    });
  }

  /** A statement is one for each schema, as each has tables and types of its own. None once the list is full. */
  nameOf(schema: string | null, text: string, anyType: boolean): string | undefined {
    const key = schema === null ? text : `${schema}\0${text}`;
    const known = this.#entries.get(key);
    if (known) return known.exact || anyType ? known.name : undefined;
    this.#entries.purgeStale();
    // To evict instead would prepare and close a statement at every call of an application that has more.
    if (this.#entries.size >= MAX_STATEMENTS) return undefined;
    // Never another client's name for other SQL, should a pooler go unnoticed.
    const name = `reshard_${randomBytes(6).toString("hex")}`;
    this.#newest = { name, exact: false };
    this.#entries.set(key, this.#newest);
    return name;
  }

  clear(): void {
    this.#entries.clear();
  }
}

import { randomBytes } from "node:crypto";
import { closeStatement, onMessages } from "@reshard/postgres/driver";
import pg from "pg";

const MOST = 256;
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
  until: number;
  /** Whether the server has said that all its parameters are of EXACT types. */
  exact: boolean;
}

/** The names of the statements that the router has prepared on one connection. */
export class Prepared {
  readonly #client: pg.ClientBase;
  readonly #entries = new Map<string, Entry>();
  #newest: Entry | undefined;

  constructor(client: pg.ClientBase) {
    this.#client = client;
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
    const now = performance.now();
    const known = this.#entries.get(key);
    if (known && known.until > now) return known.exact || anyType ? known.name : undefined;
    this.#dropUntil(now);
    if (this.#entries.size >= MOST) return undefined;
    // Never another client's name for other SQL, should a pooler go unnoticed.
    const name = `reshard_${randomBytes(6).toString("hex")}`;
    this.#newest = { name, until: now + LIFETIME_MS, exact: false };
    this.#entries.set(key, this.#newest);
    return name;
  }

  clear(): void {
    this.#dropUntil(Number.POSITIVE_INFINITY);
  }

  /** The entries are in order of age. */
  #dropUntil(time: number): void {
    for (const [key, { name, until }] of this.#entries) {
      if (until > time) return;
      this.#entries.delete(key);
      closeStatement(this.#client, name);
    }
  }
}

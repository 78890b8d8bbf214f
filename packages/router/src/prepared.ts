import { randomBytes } from "node:crypto";
import type pg from "pg";

const MOST = 256;
/** PostgreSQL replans after DDL, but keeps the types that it first inferred for the parameters. */
const LIFETIME_MS = 10_000;

/** The names of the statements that the router has prepared on one connection. */
export class Prepared {
  readonly #connection: pg.Connection;
  readonly #entries = new Map<string, { name: string; until: number }>();

  constructor(connection: pg.Connection) {
    this.#connection = connection;
  }

  /** A statement is one for each schema, as each has tables and types of its own. None once the list is full. */
  nameOf(schema: string | null, text: string): string | undefined {
    const key = schema === null ? text : `${schema}\0${text}`;
    const now = performance.now();
    const known = this.#entries.get(key);
    if (known && known.until > now) return known.name;
    this.#dropUntil(now);
    if (this.#entries.size >= MOST) return undefined;
    // Never another client's name for other SQL, should a pooler go unnoticed.
    const name = `reshard_${randomBytes(6).toString("hex")}`;
    this.#entries.set(key, { name, until: now + LIFETIME_MS });
    return name;
  }

  clear(): void {
    this.#dropUntil(Number.POSITIVE_INFINITY);
  }

  /** The entries are in order of age. A Close needs no answer, and is no error if the statement is not there. */
  #dropUntil(time: number): void {
    for (const [key, { name, until }] of this.#entries) {
      if (until > time) return;
      this.#entries.delete(key);
      this.#connection.close({ type: "S", name }, true);
      delete Reflect.get(this.#connection, "parsedStatements")[name];
    }
  }
}

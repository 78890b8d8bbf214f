import { and, eq } from "drizzle-orm";
import type { Database } from "./database.ts";
import { keyspaces } from "./schema/keyspaces.ts";

/** Says that a keyspace's home may be changing hands. The nodes say whether it has. Write it with the keyspace's lock. */
export class Homes {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async begin(name: string, heir: string): Promise<void> {
    await this.#db.sql.update(keyspaces).set({ heir }).where(eq(keyspaces.name, name));
  }

  async end(name: string, heir: string): Promise<void> {
    await this.#db.sql
      .update(keyspaces)
      .set({ heir: null })
      .where(and(eq(keyspaces.name, name), eq(keyspaces.heir, heir)));
  }
}
